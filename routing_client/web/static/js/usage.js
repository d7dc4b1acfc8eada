// What the user's chats have used, by day and by model.

import { api } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { modelLabel } from "./models.js";
import { failure, retryButton } from "./notices.js";

const DAY_MS = 86_400_000;
const count = new Intl.NumberFormat().format;
const sum = (rows, field) => rows.reduce((total, row) => total + (row[field] ?? 0), 0);
const tokens = (rows) => sum(rows, "inputTokens") + sum(rows, "outputTokens");

export async function showUsage() {
  const body = byId("usage-body");
  fill(body, element("p", {}, "Loading…"));
  if (!byId("usage").open) byId("usage").showModal();
  try {
    const { days, usage } = await api.usage();
    const empty = element("p", {}, `You have not used any model in the last ${days} days.`);
    fill(body, usage.length ? report(usage, days) : empty);
  } catch (error) {
    fill(body, failure(error.message, retryButton(showUsage)));
  }
}

function report(rows, days) {
  const totals = {
    Calls: count(sum(rows, "calls")),
    Tokens: count(tokens(rows)),
    Cost: cost(rows),
  };
  const tile = ([name, value]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value));
  return [
    element("p", {}, `The last ${days} days`),
    element("dl", { class: "totals" }, Object.entries(totals).map(tile)),
    chart(rows, days),
    table(rows),
    element("p", {}, "Costs are at list prices, and leave out models whose price is unknown."),
  ];
}

function cost(rows) {
  if (rows.every((row) => row.cost === null)) return "–";
  const dollars = sum(rows, "cost");
  const maximumFractionDigits = dollars < 1 ? 4 : 2;
  return dollars.toLocaleString(undefined, {
    style: "currency",
    currency: "USD",
    maximumFractionDigits,
  });
}

function chart(rows, days) {
  const byDay = Map.groupBy(rows, (row) => row.day);
  const most = Math.max(1, ...[...byDay.values()].map(tokens));
  const bars = Array.from({ length: days }, (_, index) => {
    const day = new Date(Date.now() - (days - 1 - index) * DAY_MS).toISOString().slice(0, 10);
    const used = tokens(byDay.get(day) ?? []);
    const bar = element("i", { class: used ? "used" : "", title: `${day}: ${count(used)} tokens` });
    bar.style.height = `${(100 * used) / most}%`;
    return bar;
  });
  return element(
    "figure",
    {},
    element(
      "div",
      { class: "bars", role: "img", "aria-label": `At most ${count(most)} tokens a day` },
      bars,
    ),
    element("figcaption", {}, element("span", {}, "Tokens a day"), element("span", {}, "Today")),
  );
}

function table(rows) {
  const headings = ["Model", "Calls", "Tokens in", "Tokens out", "Cost"];
  const lines = [...Map.groupBy(rows, (row) => row.route)].map(([route, own]) => {
    const counts = ["calls", "inputTokens", "outputTokens"].map((field) => count(sum(own, field)));
    const cells = [...counts, cost(own)].map((text) => element("td", {}, text));
    return element("tr", {}, element("th", { scope: "row" }, modelLabel(route)), cells);
  });
  const head = element(
    "tr",
    {},
    headings.map((text) => element("th", { scope: "col" }, text)),
  );
  return element(
    "div",
    { class: "table" },
    element("table", {}, element("thead", {}, head), element("tbody", {}, lines)),
  );
}
