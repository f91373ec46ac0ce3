from pathlib import Path

import pytest

from asklater.runtime.settings import Settings


def test_variables_are_read_under_their_documented_names(monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-1\n")
    monkeypatch.setenv("SLACK_API_URL", "http://127.0.0.1:1/api")
    monkeypatch.setenv("ASKLATER_CONFIG", "team.yml")
    monkeypatch.setenv("ASKLATER_REDIS_PREFIX", "team:")
    settings = Settings()
    assert settings.slack_bot_token.get_secret_value() == "xoxb-1"
    assert settings.slack_api_url == "http://127.0.0.1:1/api/"
    assert (settings.config, settings.redis_prefix) == (Path("team.yml"), "team:")


def test_empty_and_unprefixed_variables_are_unset(monkeypatch, tmp_path):
    monkeypatch.setenv("SLACK_APP_TOKEN", "")
    monkeypatch.setenv("ASKLATER_REDIS_URL", "")
    monkeypatch.setenv("DATABASE_URL", "sqlite:///another-program.db")
    settings = Settings()
    assert (settings.slack_app_token, settings.redis_url) == (None, None)
    assert settings.database == f"sqlite:///{tmp_path}/asklater.sqlite3"


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg"])
def test_postgres_urls_get_the_installed_driver(scheme):
    assert Settings(database_url=f"{scheme}://db/app").database == "postgresql+psycopg://db/app"


def test_secrets_stay_out_of_the_repr():
    assert "s3cret" not in repr(Settings(slack_bot_token="s3cret", redis_url="redis://:s3cret@127.0.0.1"))
