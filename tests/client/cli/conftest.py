import pytest

from tests.client.cli.user import SlowModel, User


@pytest.fixture
def newcomer(tmp_path):
    return User(tmp_path)


@pytest.fixture
def user(newcomer, referee):
    """Someone whose routing.toml has two routes to the referee."""
    newcomer.config.write_text(f"""
history = "sqlite:///chats.db"
retry.retries = 0

[routes.fast]
model = "openai-chat:gpt-4.1"
base_url = "{referee.url("openai")}"

[routes.deep]
model = "anthropic:claude-sonnet-5-5"
base_url = "{referee.url("anthropic")}"
api_key = "referee-key"
""")
    return newcomer


@pytest.fixture
def slow(user):
    """The model behind the user's route `slow`."""
    with SlowModel() as model:
        with user.config.open("a") as file:
            file.write(f'[routes.slow]\nmodel = "openai-chat:slow"\nbase_url = "{model.url}"\n')
        yield model
