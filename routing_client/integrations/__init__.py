"""The client as the model of an agent framework. Import the module named for yours."""
