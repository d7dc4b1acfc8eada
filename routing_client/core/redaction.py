"""Taking credentials out of an exception's text, which a model, the store and the log all get."""

import os
import re
import traceback

HIDDEN = "[hidden]"
_LONGEST_TEXT = 20_000
_SHORTEST_VARIABLE = 8  # Hiding a value such as "true" would garble every message.

_SENTENCE_STARTS = {
    "must",
    "should",
    "is",
    "it",
    "the",
    "too",
    "not",
    "missing",
    "expired",
    "invalid",
}
_SECRET_WORDS = "key|token|secret|passw(?:or)?d|passphrase|pwd|signature|credentials?|authorization"
_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|_PASS$|_PWD$", re.IGNORECASE)
_SECRET_PARAMETER = re.compile(
    rf"(?:{_SECRET_WORDS})(?!word)|auth(?!or)|^(?:sig|code|pass|pw|jwt|app_?id|sid|session\w*)$",
    re.IGNORECASE,
)
_URL = re.compile(r"(?<=\w://)[^\s\"<>]+")
# A password may hold any sign, so the login ends at the last @ that a host follows.
_LOGIN = re.compile(r"^(?:([^/:@?]*:).*|[^/?]*)@(?=[\w\[])")
_PORT_AND_PATH = re.compile(r"[^/:@]*[.\]][^/:@]*:\d+/|localhost:\d+/")
_PATH = re.compile(r"(?:(?<=url: )|(?<=url=))/[^\s\"'?]+")  # As urllib3 quotes it.
_CURL_LOGIN = re.compile(r"((?<![\w-])(?:-u|--user)(?:', '| )[^\s:']+:)[^\s']+")
_PARAMETER = re.compile(r"(?<=[?&#;])([\w.\[\]-]{1,64})=([^&#;\s'\"]+)")
_LONG_WORD = re.compile(r"[\w-]{20,}", re.ASCII)
# A header, a field of a dict, or a setting of a connection string.
_SETTING = re.compile(
    rf"""(?P<name>(?:{_SECRET_WORDS}|cookie)(?:['"]\s?[:=,]|\s?[:=])\s?)
    (?P<value>b?'[^']*'|"[^"]*"|(?:(?:bearer|basic|token)\ )?[^\s'"&;,)}}]+)""",
    re.IGNORECASE | re.VERBOSE,
)
_OPTION = re.compile(rf"(--[\w-]{{0,20}}(?:{_SECRET_WORDS})(?:', | ))('[^']*'|\S+)", re.IGNORECASE)
_KNOWN_KEY = re.compile(
    r"\b(?:(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|hf_|xox[a-z]-|AIza|AKIA|eyJ)[\w.-]{16,}"
    r"|(?<=Bearer )[\w.~+/=-]{8,})"
)


def without_credentials(text: str) -> str:
    """The text, with a mark in place of each key, token or password that it seems to hold."""
    if len(text) > _LONGEST_TEXT:
        text = text[:_LONGEST_TEXT] + "…"
    text = _URL.sub(_hide_in_url, text)
    text = _PATH.sub(lambda path: _hide_in_path(path[0]), text)
    text = _CURL_LOGIN.sub(rf"\1{HIDDEN}", text)
    text = _PARAMETER.sub(_hide_parameter, text)
    text = _OPTION.sub(rf"\1{HIDDEN}", text)
    text = _SETTING.sub(_hide_setting, text)
    text = _KNOWN_KEY.sub(HIDDEN, text)
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_VARIABLE and _SECRET_VARIABLE.search(name):
            text = text.replace(value, HIDDEN)
    return text


def safe_traceback(error: BaseException) -> str:
    """An error's traceback, fit for a log."""
    return "".join(map(without_credentials, traceback.format_exception(error)))


def _hide_in_url(url: re.Match[str]) -> str:
    login = None if _PORT_AND_PATH.match(url[0]) else _LOGIN.match(url[0])
    address, mark, query = url[0][login.end() if login else 0 :].partition("?")
    host, slash, path = address.partition("/")
    user = f"{login[1] or ''}{HIDDEN}@" if login else ""
    return f"{user}{host}{slash}{_hide_in_path(path)}{mark}{query}"


def _hide_in_path(path: str) -> str:
    """Webhooks and bots carry their secret there."""
    return _LONG_WORD.sub(lambda word: HIDDEN if _is_random(word[0]) else word[0], path)


def _hide_parameter(parameter: re.Match[str]) -> str:
    name, value = parameter.groups()
    is_secret = _SECRET_PARAMETER.search(name) or _is_random(value)
    return f"{name}={HIDDEN}" if is_secret else parameter[0]


def _hide_setting(setting: re.Match[str]) -> str:
    name, value = setting["name"], setting["value"]
    # Prose such as "unknown key: colour" says what went wrong, and hides nothing.
    is_prose = (name.endswith(": ") and value in _SENTENCE_STARTS) or bool(
        re.fullmatch(r"(?i)(key|token|signature)['\"]?\s?[:,]\s?", name)
        and re.fullmatch(r"['\"]?(\D{0,19}|\d{0,9})['\"]?", value)
    )
    is_compound = setting.string[setting.start() - 1 : setting.start()] in ("_", "-")
    is_kept = value.startswith(HIDDEN) or (is_prose and not is_compound)
    return setting[0] if is_kept else name + HIDDEN


def _is_random(word: str) -> bool:
    """A long run of letters and digits. A UUID is more often the name of what was asked for."""
    runs = re.findall(r"[A-Za-z0-9]{16,}", word)
    is_long = any(len(run) >= 24 or not (run.isalpha() or run.isdigit()) for run in runs)
    is_mixed = len(word) >= 30 and all(re.search(kind, word) for kind in ("[a-z]", "[A-Z]", r"\d"))
    return is_long or is_mixed
