import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from routing_client.cli.colang import app
from routing_client.colang import ColangError
from routing_client.colang.syntax.dialog import Dialog
from routing_client.colang.syntax.parser import parse_into
from routing_client.colang.syntax.script import Fill, Hear, Say, Script

CLEAN = '''define user ask for a table
  "A table, please"
  "Is "Le #1" free?"

define bot confirm
  "Booked.
  See you."

define flow booking
  """Takes a booking."""
  user ask for a table
  # The number of guests,
  # as a number.
  $guests = ...
  if $guests > 8 and "#" not in $user_message
    bot refuse to respond
  else
    bot confirm
'''


def parse(source):
    parse_into(script := Script(), source, "a.co")
    return script


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("  ", "\t").encode(),
        CLEAN.replace("  ", "    ").encode(),
        CLEAN.replace("  ", "\xa0\xa0").encode(),
        CLEAN.replace("\n", "  \n").rstrip().encode(),
        ("   " + CLEAN.replace("\n", "\n   ")).encode(),
        CLEAN.replace("define flow", "Define Flow").replace("for a", "for  a").encode(),
        CLEAN.replace('  "Is', '     "Is').replace('please"', 'please"  # not "now"').encode(),
        CLEAN.replace("else", "else:  # small").replace(" and ", " and \\\n  ").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_is_saved(tmp_path, saved):
    (file := tmp_path / "a.co").write_bytes(saved)
    script = Dialog.load(file).script
    (flow,) = script.flows
    assert script.user_messages == {"ask for a table": ["A table, please", 'Is "Le #1" free?']}
    assert script.bot_messages["confirm"][0].source == "Booked.\nSee you."
    assert next(flow.steps_of(Hear)).intents == ("ask for a table",)
    assert next(flow.steps_of(Fill)).instruction == "The number of guests,\nas a number."
    assert [step.form for step in flow.steps_of(Say)] == ["refuse to respond", "confirm"]


@pytest.mark.parametrize(
    "name", ["ask if or when", "stop", "user event", "order tea or coffee", "don't/won't", "订位"]
)
def test_a_form_may_hold_keywords_and_punctuation(name):
    script = parse(f'define user {name}\n  "x"\ndefine flow\n  user {name}\n  bot say {name}')
    hear, say = script.flows[0].steps
    assert (list(script.user_messages), hear.intents, say.form) == ([name], (name,), f"say {name}")


def test_a_message_can_be_defined_at_its_step():
    script = parse('define flow\n  user a\n  bot one "1"\n  bot two\n    "2"\n    "II"')
    assert {form: len(texts) for form, texts in script.bot_messages.items()} == {"one": 1, "two": 2}


@pytest.mark.parametrize(
    ("source", "line", "cause"),
    [
        ("import core\n\nflow main\n  user said 'hi'", 1, "Colang 2"),
        ("# main\nflow main\n  match Start()", 2, "Colang 2"),
        ("define flow\n  user a\n  $x = await foo", 3, "Colang 2"),
        ("define parallel flow x\n  user a", 1, "are supported"),
        ("define flow\n  user a\n  goto start", 3, "not supported"),
        ("define flow\n  user a\n  bot b with $x", 3, "Parameters"),
        ("define flow\n  user a\n  say b", 3, "Expected a step"),
        ("define flow\n  user a\n  if $x\n  bot b", 3, "indented block"),
        ("define flow\n  user a\n  if $x >\n    bot b", 3, "not a valid expression"),
        ("define flow\n  user a\n  if $x = 1\n    bot b", 3, "not a valid expression"),
        ("define flow\n  user a\n  else\n    bot b", 3, "follows no `if`"),
        ("define flow\n  user a\n    bot b", 3, "takes no block"),
        ("define flow\n  user a\n  break", 3, "outside a `while`"),
        ("define flow\n  user a\n  execute f(1)", 3, "a name of its own"),
        ("define flow\n  user a\n  $x.y = 1", 3, "whole variable"),
        ("define flow\n  user " + '\\"' * 99_999, 2, "over 10,000 characters"),
        ("define flow\nuser a", 1, "indented block"),
        ('define flow\n  """Open\n  user a', 2, "never closed"),
        ('define user a\n  "hi\n  "hello"', 2, "no closing quote"),
        ('define user a\n  "hi\ndefine bot b\n  "hello"', 2, "no closing quote"),
        ('define flow\n  bot a\n    "hi\n  user b\n  bot "yes"', 3, "no closing quote"),
        ("define user a\n  “hi”", 2, "straight double quotes"),
        ("define flow\n  user a\n  bot “Hi there”", 3, "straight double quotes"),
        ("define flow\n  when user 'hi'\n    stop", 2, "straight double quotes"),
        ("define flow\n  user …", 2, "three full stops"),
        ("define flow\n  user a\n  bot b or bot c", 3, "several utterances"),
        ("define flow\n  user a\n  execute f(a=1,\n    b=2)", 3, "Close the bracket"),
        ('define user\n  "hi"', 1, "a name"),
        ('define bot a\n  "{% if %}"', 2, "not a valid template"),
        ("define flow\n" + "".join(f"{' ' * n}if 1\n" for n in range(1, 999)), 51, "nested over"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_named_with_its_line(source, line, cause):
    with pytest.raises(ColangError, match=rf"^a\.co:{line}: .*{cause}"):
        parse(source)


PIECES = 'define user bot flow when else if while do execute create event priority $x = ... ( ) " """ # \\ or a 1 : {{ \0'  # noqa: E501


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*PIECES.split(), "\n", "\n ", "\n  ", "\n   "]), max_size=12))
def test_any_text_parses_or_gives_our_error(pieces):
    try:
        assert parse("define flow\n  user a\n  " + " ".join(pieces)).flows
    except ColangError as error:
        assert str(error).startswith("a.co:")


def test_a_folder_is_read_whole(write):
    folder = write(
        "define subflow guard\n  stop",
        """
        instructions:
          - type: general
            content: Be brief.
        sample_conversation: |
          user "Hi"
        rails:
          input:
            flows: [guard]
          output:
          dialog:
            single_call: {enabled: true}
            user_messages:
              embeddings_only: True
              embeddings_only_similarity_threshold: 0.75
              embeddings_only_fallback_intent: off topic
        """,
    )
    (folder / "rails").mkdir()
    (folder / "rails" / "more.co").write_text('define user a\n  "a"')
    (folder / "._flows.co").write_bytes(b"\0\xff")
    dialog = Dialog.load(folder)
    config = dialog.config
    assert (dialog.script.user_messages, dialog.warnings) == ({"a": ["a"]}, [])
    assert (config.instructions, config.sample_conversation) == (["Be brief."], 'user "Hi"')
    assert (list(config.input_rails), config.single_call) == (["guard"], True)
    assert config.embeddings_only
    assert (config.similarity_threshold, config.fallback_intent) == (0.75, "off topic")


@pytest.mark.parametrize(
    ("config", "line", "cause"),
    [
        ('\n# v2\ncolang_version: "2.x"', 2, "Colang 2"),
        ("rails:\n  input:\n    flows:\n      - guard\n      - mask sensitive data", 5, "no flow"),
        ("rails:\n  tool_input:\n    flows: [guard]", 2, "`rails.tool_input` is not supported"),
        ("rails:\n  inptu:\n    flows: [guard]", 2, "not supported"),
        ("rails:\n  dialog:\n    single_call: maybe", 3, "boolean"),
        ("rails:\n  input: [guard]", 2, "key: value"),
        ("rails:\n  input: {flows: [guard]}\nrails:\n  dialog:", 3, "`rails` stands twice"),
        ("rails:\n  input: {flows: [guard]}\n  input:", 3, "`input` stands twice"),
        ("a: 1\nb: [\n", 3, "not valid YAML"),
        ("a: !!python/name:os.getcwd", 1, "not valid YAML"),
    ],
)
def test_a_mistake_in_the_configuration_is_named_with_its_line(write, config, line, cause):
    with pytest.raises(ColangError, match=rf"config\.yml:{line}: .*{cause}"):
        Dialog.load(write("define subflow guard\n  stop", config))


def test_yaml_that_expands_without_end_is_refused(write):
    with pytest.raises(ColangError, match="nested over"):
        Dialog.load(write("", "custom_data: &a [*a]"))


def test_what_has_no_effect_is_a_warning(dialog):
    source = "define flow a\n  user a\n  when yes\n    bot b\ndefine flow a\n  user b"
    with pytest.warns(UserWarning) as caught:
        dialog(source + "\ndefine flow\n  $x = 1", "models:\n  - engine: openai\nstreaming: false")
    places = [str(warning.message).split(": ")[0].rpartition("/")[2] for warning in caught]
    assert sorted(places) == ["config.yml:1", "flows.co:3", "flows.co:5", "flows.co:7"]


def test_a_form_that_nearly_matches_a_defined_one_is_a_warning(write):
    source = "define flow\n  user Greet\n  bot say_hi\n  bot new\n"
    source += 'define user greet\n  "hi"\ndefine bot say hi\n  "Hi"'
    assert [(w.location.line, w.message) for w in Dialog.load(write(source)).warnings] == [
        (2, "`Greet` is not defined. Did you mean `greet`?"),
        (3, "`say_hi` is not defined. Did you mean `say hi`?"),
    ]


def test_none_is_no_fallback_intent(write):
    config = "rails: {dialog: {user_messages: {embeddings_only_fallback_intent: None}}}"
    assert Dialog.load(write("", config)).config.fallback_intent is None


def test_unreadable_paths(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "blank.co").write_text("# nothing\n")
    (tmp_path / "latin.co").write_bytes('define user a\n  "café"'.encode("latin-1"))
    (tmp_path / "big.co").write_bytes(b"#" * (10 * 2**20 + 1))
    causes = {
        "absent": "no such file",
        "empty": "no .co file",
        "blank.co": "defines nothing",
        "latin.co": ":2: This is not UTF-8",
        "big.co": "over 10 MiB",
    }
    for name, cause in causes.items():
        with pytest.raises(ColangError, match=cause):
            Dialog.load(tmp_path / name)


def test_check_lists_actions_and_fails_only_on_errors(write):
    good = write("define flow\n  user a\n  execute look up", name="good")
    bad = write("define flow\n  user a\n  do nothing", name="bad")
    passed = CliRunner().invoke(app, ["check", str(good)])
    failed = CliRunner().invoke(app, ["check", str(bad), str(good)])
    assert (passed.exit_code, failed.exit_code) == (0, 1)
    assert "Actions to register: `look up`" in passed.output
    assert "flows.co:3: error: There is no flow `nothing`" in failed.output
    assert "good: ok" in failed.output


def test_without_the_extra_the_settings_load_and_the_adapter_names_it():
    program = (
        "import sys; sys.modules['lark'] = None\n"
        "import routing_client.colang.settings, routing_client.cli.colang\n"
        "assert not {'jinja2', 'numpy', 'simpleeval', 'yaml'} & set(sys.modules)\n"
        "from routing_client.colang import ColangAdapter"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "MissingExtraError: This needs the `colang` extra" in result.stderr
