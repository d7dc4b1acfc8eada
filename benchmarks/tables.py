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
            cells = (f"{v:,.{0 if isinstance(v, int) else (v < 2) + (v < 30)}f}" for v in values)
            print(f"| {name} | {' | '.join(cells)} |")
        print(flush=True)
        for target, value, met in self.targets:
            print(f"{'met   ' if met else 'MISSED'} {target}: {value:.2f}", flush=True)
