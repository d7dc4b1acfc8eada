"""LangChain's own unit tests for a chat model."""

from langchain_tests.unit_tests import ChatModelUnitTests

from routing_client.integrations.langchain import RoutingChatModel
from tests.bots import Bot, client_for


class TestRoutingChatModel(ChatModelUnitTests):
    @property
    def chat_model_class(self):
        return RoutingChatModel

    @property
    def chat_model_params(self):
        return {"client": client_for({"bot": Bot()})}
