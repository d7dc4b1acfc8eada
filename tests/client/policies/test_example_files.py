import pytest

from routing_client import InvalidInputError
from routing_client.policies.intents.examples import read_examples
from tests.shared_data import SHARED_DATA, needs_shared_data

EXPECTED = [("sure, a café", "yes"), ("of course", "yes"), ("never", "no")]
CSV = 'text,intent\n"sure, a café",yes\nof course,yes\nnever,no\n'
TSV = "text\tlabel\nsure, a café\tyes\nof course\tyes\nnever\tno\n"
RASA = """
version: "3.1"
nlu:
- intent: yes
  examples: |
    - sure, a [café](place:shop)
    # a remark
    - [of]{"entity": "word"} [course][{"entity": "a"}, {"entity": "b"}]
- synonym: shop
  examples: |
    - store
- intent: no
  examples:
  - text: |
      never
    metadata: {sentiment: cold}
stories:
- story: one
"""
SAME_EXAMPLES = {
    "plain.csv": CSV,
    "excel.CSV": ("\ufeff" + CSV.replace("\n", "\r\n")),
    "windows.csv": CSV.encode("cp1252"),
    "old-mac.csv": CSV.replace("\n", "\r"),
    "unicode.txt": TSV.encode("utf-16"),
    "tabs.tsv": TSV,
    "tabs.csv": TSV,
    "titled.csv": "sep=;\nExamples, March;;\n\n;Class;User Utterances\n1;yes;sure, a café\n;;\n"
    "2; Yes. ; of course \n3;no;never\n",
    "numbered.csv": 'label,query,intent_name\n0,"sure, a café",yes\n0,of course,yes\n1,never,no',
    "joined.csv": CSV.replace("never", "text,intent\nnever"),
    "rasa.yml": RASA,
    "mapping.yaml": "yes:\n- sure, a café\n- of course\nno: [never]\n",
    "twice.yaml": "yes: ['sure, a café']\nyes: [of course]\n---\nno: |\n  - never\n",
    "nested.yaml": "intents:\n yes: {examples: ['sure, a café', of course]}\n no: [never]",
    "mapping.json": '{"yes": ["sure, a café", "of course"], "no": ["never"]}',
    "pairs.json": '[["sure, a café", "yes"], ["of course", "yes"], ["never", "no"]]',
    "tags.json": '{"intents": [{"tag": "yes", "patterns": ["sure, a café", "of course"]},'
    '{"name": "no", "utterances": ["never"]}]}',
    "records.jsonl": '{"text": "sure, a café", "label": "yes"}\n\n'
    '{"text": "of course", "label": "yes"}\n{"Text": "never", "Intent": "no"}\n',
}
FAULTS = {
    "headless.csv": ("hello,greet\nbye,leave\n", "no header names a text column"),
    "comma.csv": ("text,intent\nhi,greet\nwell, hello,greet\n", "line 3 has more cells"),
    "quote.csv": ('text,intent\n"hi,greet\nbye,leave\n', "quotation marks"),
    "unlabelled.csv": ("text,intent\nhi,\n", "'hi' has no intent"),
    "header-only.csv": ("text,intent\n", "holds no examples"),
    "binary.csv": (bytes(range(256)) * 9, "not text"),
    "colon.yml": ("greet:\n- note: hello\n", "example 1 of 'greet' is not a text"),
    "reversed.yml": ("hello: greet\n", "must be a list of texts"),
    "broken.yml": ("greet: [hi\n", "not valid YAML.*line 1"),
    "deep.yml": ("- " * 10**5, "nested over"),
    "deep.json": ("[" * 10**5, "nested over"),
    "broken.json": ('{"a": ["x",]}', "not valid JSON.*line 1"),
    "aliases.yml": (
        f"a: &a [{'x,' * 1000}]\n" + "".join(f"a{n}: *a\n" for n in range(1000)),
        "aliases repeat",
    ),
    "sheet.xlsx": ("PK", "not a known type"),
}


def write(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("name", SAME_EXAMPLES)
def test_however_a_file_is_saved_it_gives_the_same_examples(tmp_path, name):
    assert read_examples(write(tmp_path, name, SAME_EXAMPLES[name])) == EXPECTED


@pytest.mark.parametrize("name", FAULTS)
def test_a_faulty_file_is_named_with_its_fault(tmp_path, name):
    content, problem = FAULTS[name]
    with pytest.raises(InvalidInputError, match=problem):
        read_examples(write(tmp_path, name, content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InvalidInputError, match=r"nlu\.yml cannot be read"):
        read_examples(tmp_path / "nlu.yml")


@pytest.mark.parametrize("text", ["где моя карта", "我的卡", "£5 € ½ ©", "?!?! $$$ ### 👍", "Ã la"])
def test_utf_8_is_never_taken_for_another_encoding(tmp_path, text):
    assert read_examples(write(tmp_path, "a.csv", f"text,intent\n{text},x")) == [(text, "x")]


def test_bare_quotation_marks_between_tabs_are_text(tmp_path):
    file = write(tmp_path, "a.tsv", 'text\tintent\n"no" I said\tno\nok\tyes\n')
    assert read_examples(file) == [('"no" I said', "no"), ("ok", "yes")]


def test_numbers_are_names_and_texts(tmp_path):
    assert read_examples(write(tmp_path, "a.yml", "007: [1.50]")) == [("1.50", "007")]
    assert read_examples(write(tmp_path, "a.json", '[{"text": "a", "label": 0}]')) == [("a", "0")]


def test_intents_may_share_their_names_with_rasas_keys(tmp_path):
    file = write(tmp_path, "a.yml", "version: [which version is this]\nrules: [what are the rules]")
    assert [intent for _, intent in read_examples(file)] == ["version", "rules"]


def test_a_rasa_folder_is_read_without_its_stories_and_domain(tmp_path):
    write(tmp_path, "nlu.yml", RASA)
    write(tmp_path, "rules.yml", 'version: "3.1"\nrules:\n- rule: greet\n  steps: []\n')
    write(tmp_path, "domain.yml", "intents: [yes]\nresponses:\n  utter_hi:\n  - text: Hi\n")
    write(tmp_path, "notes.txt", "Remember the milk.")
    assert read_examples(tmp_path) == EXPECTED


@needs_shared_data
@pytest.mark.parametrize(
    ("name", "intents", "count"), [("financial-demo", 17, 578), ("helpdesk-assistant", 14, 452)]
)
def test_rasas_own_files(name, intents, count):
    examples = read_examples(SHARED_DATA / "rasa" / f"{name}.nlu.yml")
    assert (len({intent for _, intent in examples}), len(examples)) == (intents, count)
    assert not [text for text, _ in examples if "](" in text or "]{" in text]
