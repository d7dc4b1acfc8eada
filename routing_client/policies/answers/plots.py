"""One figure that shows how a responder's thresholds sit among its messages."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from routing_client.embeddings.cache import embed_cached
from routing_client.policies.answers.evaluation import (
    Case,
    Curve,
    answer_curve,
    mistakes,
    refusal_curve,
)
from routing_client.policies.answers.responder import PartialIntentResponder
from routing_client.policies.intents.classifier import IntentClassifier
from routing_history.errors import InvalidInputError
from routing_history.extras import requires_extra

with requires_extra("intents"):
    import numpy as np
    from matplotlib import rc_context
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from sklearn.manifold import TSNE

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = {"curated": "#0072B2", "refuse": "#D55E00", "related": "#009E73", "out of scope": "#888"}
_MAPPED_EXAMPLES = 2000
_NAMED_INTENTS = 40


def check_image_path(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg"):
        raise InvalidInputError(f"{path} is not an image's name. End it in .png, .svg or .pdf.")
    if not path.parent.is_dir():
        raise InvalidInputError(f"The folder {path.parent} does not exist. Create it first.")


def plot(
    responder: PartialIntentResponder,
    classifier: IntentClassifier,
    cases: Sequence[Case],
    path: Path,
) -> None:
    # An intent's name is text, even between dollar signs, and may lack a glyph in the font.
    with rc_context({"text.parse_math": False, "svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(13, 11), layout="constrained")
        answers, refusals, scores, examples = figure.subplots(2, 2).flat
        answers.set_title("Curated answers")
        _draw_curve(answers, answer_curve(responder, cases), responder.intent_threshold, "curated")
        refusals.set_title("Refusals")
        _draw_curve(
            refusals, refusal_curve(responder, cases), responder.refusal_threshold, "refuse"
        )
        _draw_scores(scores, responder, cases)
        _draw_map(examples, responder, classifier)
        figure.savefig(path, dpi=110)


def _kind(responder: PartialIntentResponder, intent: str | None) -> str:
    if intent in responder.answers:
        return "curated"
    if intent in responder.refusals:
        return "refuse"
    return "related" if intent else "out of scope"


def _draw_curve(axes: Axes, curve: Curve, threshold: float, kind: str) -> None:
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02))
    axes.grid(alpha=0.3)
    if not (points := curve.points()):
        axes.text(0.5, 0.5, "None to measure", ha="center", transform=axes.transAxes)
        return
    recalls, precisions = np.array([(p.recall, p.precision) for p in points]).T
    axes.plot(recalls, precisions, color=_COLOURS[kind])
    chosen = curve.at(threshold)
    precision, recall = chosen.precision or 0, chosen.recall or 0
    label = f"threshold {threshold:g}: precision {precision:.1%}, recall {recall:.1%}"
    axes.plot([recall], [precision], "ko", label=label)
    axes.set_ylim(top=1.01)
    axes.legend(loc="lower left")


def _draw_scores(axes: Axes, responder: PartialIntentResponder, cases: Sequence[Case]) -> None:
    def draw(shown: list[Case], label: str, size: int, fill: str, edge: str) -> None:
        if shown:
            intent_scores = [case.prediction.confidence for case in shown]
            refusal_scores = [case.prediction.score(*responder.refusals) for case in shown]
            axes.scatter(
                intent_scores, refusal_scores, size, facecolors=fill, edgecolors=edge, label=label
            )

    for kind, colour in _COLOURS.items():
        draw([c for c in cases if _kind(responder, c.expected) == kind], kind, 14, colour, "none")
    found = mistakes(responder, cases)
    harmful = found["Wrong curated answers"] + found["False refusals"]
    draw(harmful, "wrong answer or false refusal", 70, "none", "black")
    axes.axvline(responder.intent_threshold, color="black", ls="--", label="intent threshold")
    axes.axhline(responder.refusal_threshold, color="black", ls=":", label="refusal threshold")
    axes.set(title="Scores of held-out messages", xlabel="Intent score", ylabel="Refusal score")
    axes.legend(loc="upper left", fontsize="small")


def _draw_map(axes: Axes, responder: PartialIntentResponder, classifier: IntentClassifier) -> None:
    count = len(classifier.examples)
    rows = np.random.default_rng(0).permutation(count)[:_MAPPED_EXAMPLES]
    texts, intents = zip(*(classifier.examples[row] for row in rows), strict=True)
    vectors = embed_cached(classifier.embedder, texts, cache_dir=classifier.cache_dir)
    mapper = TSNE(perplexity=min(30, len(rows) / 3), metric="cosine", random_state=0)
    places = mapper.fit_transform(vectors)
    kinds = np.array([_kind(responder, intent) for intent in intents])
    for kind in dict.fromkeys(kinds):
        x, y = places[kinds == kind].T
        axes.scatter(x, y, 14, color=_COLOURS[kind], alpha=0.7, linewidths=0, label=kind)
    if len(classifier.intents) <= _NAMED_INTENTS:
        for name in sorted(set(intents)):
            # The name goes on an example, since a scattered intent's middle may lie in another.
            own = places[[intent == name for intent in intents]]
            x, y = own[np.linalg.norm(own - np.median(own, axis=0), axis=1).argmin()]
            label = "".join(filter(str.isprintable, name))[:40]
            axes.text(x, y, label, ha="center", va="bottom", fontsize="small")
    sample = f", {len(rows):,} of {count:,}" if count > len(rows) else ""
    axes.set(title=f"Examples (t-SNE{sample})", xticks=[], yticks=[])
    axes.legend(fontsize="small")
