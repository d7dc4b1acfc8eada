"""`routing-client intents`: try a classifier, measure it and choose its thresholds."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from routing_client.cli.options import ConfigOption, accept_config
from routing_client.cli.terminal import counted, note, one_line, show, show_table

if TYPE_CHECKING:
    from routing_client.cli.intents_setup import Subject
    from routing_client.policies.answers.evaluation import Case, Point

app = typer.Typer(
    callback=accept_config,
    help="Try an intent classifier, measure it and choose its thresholds.",
    no_args_is_help=True,
)


def _check_share(share: float | None) -> float | None:
    if share is not None and not 0 < share <= 1:
        raise typer.BadParameter("it is a share above 0 and up to 1, such as 0.95.")
    return share


Examples = Annotated[
    list[Path] | None,
    typer.Option("--examples", "-e", metavar="FILE", help="Examples, in place of the config's."),
]
Answers = Annotated[
    list[str] | None,
    typer.Option(
        "--answer",
        metavar="INTENT",
        help="An intent with a curated answer. Default: the config's, else all but the refused.",
    ),
]
Refusals = Annotated[
    list[str] | None,
    typer.Option("--refuse", metavar="INTENT", help="An intent to refuse. Default: the config's."),
]
Method = Annotated[
    str | None, typer.Option(metavar="NAME", help="blend (the default) or neighbours.")
]
Validation = Annotated[
    Path | None,
    typer.Argument(
        metavar="[FILE]",
        help="Labelled messages that are not examples. Without it, cross-validation is used.",
    ),
]
Precision = Annotated[
    float | None,
    typer.Option(
        callback=_check_share,
        metavar="SHARE",
        help="The share of curated answers, and of refusals, that must be right.",
    ),
]
RefusalPrecision = Annotated[
    float | None,
    typer.Option(callback=_check_share, metavar="SHARE", help="Another share for refusals."),
]


@app.command()
def classify(
    texts: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TEXT]...", help="Without any, each line of standard input."),
    ] = None,
    examples: Examples = None,
    answer: Answers = None,
    refuse: Refusals = None,
    method: Method = None,
    config: ConfigOption = None,
) -> None:
    """Show each text's intent, its scores and what the responder would do."""
    from routing_client.cli.intents_setup import load_subject

    subject = load_subject(config, examples, answer, refuse, method)
    if not texts and sys.stdin.isatty():
        raise typer.BadParameter("give a text, or pipe in one text a line.")
    responder, rows = subject.responder, []
    for text in texts or filter(None, map(str.strip, sys.stdin)):
        prediction = subject.classifier.predict(text)
        scores = (prediction.confidence, prediction.score(*responder.refusals))
        intent, action = prediction.intent or "(unreadable)", responder.action(prediction)
        rows.append([intent, *(f"{score:.2f}" for score in scores), action, text])
    headings = ["Intent", "Score", "Refusal score", "Action", "Text"]
    show_table(headings, rows, numeric=headings[1:3])


@app.command()
def evaluate(
    validation: Validation = None,
    shown: Annotated[
        int, typer.Option("--show", min=0, metavar="N", help="How many of each mistake to list.")
    ] = 5,
    examples: Examples = None,
    answer: Answers = None,
    refuse: Refusals = None,
    method: Method = None,
    config: ConfigOption = None,
) -> None:
    """Count each kind of mistake at the present thresholds, and the intents most confused."""
    from routing_client.cli.intents_setup import load_subject
    from routing_client.policies.answers.evaluation import confusions, mistakes

    subject = load_subject(config, examples, answer, refuse, method)
    cases = subject.cases(validation)
    confused = confusions(cases)
    labelled = sum(case.expected is not None for case in cases)
    accuracy = 1 - confused.total() / labelled
    show(f"Intent accuracy: {accuracy:.1%} of {counted(labelled, 'message')}, before thresholds")
    for line, _ in _measure(subject, cases):
        show(line)
    for kind, found in mistakes(subject.responder, cases).items():
        show(f"\n{kind}: {len(found):,}", "bold")
        for case in found[:shown]:
            show("  " + one_line(_describe(subject, case)))
    show(f"\nMost confused intents:{'' if confused else ' none'}", "bold")
    for (meant, taken), times in confused.most_common(10):
        show(one_line(f"  {meant} taken for {taken or '(unreadable)'}: {times:,}"))


@app.command()
def tune(
    validation: Validation = None,
    precision: Precision = 0.95,
    refusal_precision: RefusalPrecision = None,
    examples: Examples = None,
    answer: Answers = None,
    refuse: Refusals = None,
    method: Method = None,
    config: ConfigOption = None,
) -> None:
    """Choose both thresholds for a wanted precision, and print the lines for the config."""
    from routing_client.cli.intents_setup import load_subject

    subject = load_subject(config, examples, answer, refuse, method)
    cases = subject.cases(validation)
    subject.tune(cases, precision, refusal_precision)
    wanted = (precision or 0, refusal_precision or precision or 0)
    for (line, point), share in zip(_measure(subject, cases), wanted, strict=True):
        show(f"# {line}")
        if point.deserved and point.cautious_precision < share:
            show(f"#   No threshold safely reaches {share:.1%}. Add examples, or ask for less.")
    if method:
        show(f'# These hold only with method = "{method}" in the [classifier] table.')
    show("# Put these in the [[responders]] table, above its [responders.*] headings:")
    show(f"intent_threshold = {subject.responder.intent_threshold}")
    show(f"refusal_threshold = {subject.responder.refusal_threshold}")


@app.command()
def plot(
    validation: Validation = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .png, .svg or .pdf file.")
    ] = Path("intents.png"),
    precision: Precision = None,
    refusal_precision: RefusalPrecision = None,
    examples: Examples = None,
    answer: Answers = None,
    refuse: Refusals = None,
    method: Method = None,
    config: ConfigOption = None,
) -> None:
    """Draw the precision-recall curves, the scores and a map of the examples.

    It marks the present thresholds or, with --precision, those that `tune` would choose.
    """
    from routing_client.cli.intents_setup import load_subject
    from routing_client.policies.answers import plots

    plots.check_image_path(output)
    subject = load_subject(config, examples, answer, refuse, method)
    cases = subject.cases(validation)
    subject.tune(cases, precision, refusal_precision)
    plots.plot(subject.responder, subject.classifier, cases, output)
    note(f"Wrote {output}.")


def _measure(subject: "Subject", cases: list["Case"]) -> list[tuple[str, "Point"]]:
    from routing_client.policies.answers.evaluation import answer_curve, refusal_curve

    responder = subject.responder
    points = {
        "Curated answers": answer_curve(responder, cases).at(responder.intent_threshold),
        "Refusals": refusal_curve(responder, cases).at(responder.refusal_threshold),
    }
    return [
        (
            f"{name} above {point.threshold:g}: precision {_share(point.right, point.given)}, "
            f"recall {_share(point.right, point.deserved)}",
            point,
        )
        for name, point in points.items()
    ]


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%} ({part:,} of {whole:,})" if whole else "not measured"


def _describe(subject: "Subject", case: "Case") -> str:
    prediction = case.prediction
    return (
        f'"{case.text[:100]}" is {case.expected or "out of scope"}; got '
        f"{prediction.intent or '(unreadable)'} {prediction.confidence:.2f}, "
        f"refusal score {prediction.score(*subject.responder.refusals):.2f}"
    )
