"""A benchmark's results, as a Markdown table with the limits that they should stay within."""

from dataclasses import dataclass, field


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: dict[str, list[float]]
    targets: list[tuple[str, float, bool]] = field(default_factory=list)

    def at_most(self, what, value, limit):
        self.targets.append((f"{what}, at most {limit}", value, value <= limit))

    def at_least(self, what, value, limit):
        self.targets.append((f"{what}, at least {limit}", value, value >= limit))

    def show(self):
        print(f"\n| {self.title} | {' | '.join(self.columns)} |")
        print("|---|" + "--:|" * len(self.columns))
        for name, values in self.rows.items():
            cells = map(_cell, values)
            print(f"| {name} | {' | '.join(cells)} |")
        print(flush=True)
        for target, value, met in self.targets:
            print(f"{'met   ' if met else 'MISSED'} {target}: {value:.2f}", flush=True)


def _cell(value):
    if isinstance(value, str):
        return value
    return f"{value:,.{0 if isinstance(value, int) else (value < 2) + (value < 30)}f}"
