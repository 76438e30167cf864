// Whatever the server sends goes into the page as text alone.
const $ = (selector) => document.querySelector(selector);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

// By kind of model: each question's label, route and field.
const GRAPH = [["Targets of the node", "suggest", "source"], ["Nodes like", "similar", "node"]];
const QUESTIONS = {
  histories: [["Items for the user", "suggest", "user"], ["Items after", "suggest", "items"], ["Items like", "similar", "item"]],
  links: GRAPH,
  walks: GRAPH,
  text: [["Score the text", "score", "text"]],
};
let questions = [];
const question = () => questions[$("#mode").selectedIndex];

async function get(route, fields) {
  const headers = $("#token").value ? { Authorization: `Bearer ${$("#token").value}` } : {};
  const reply = await fetch(`${route}?${new URLSearchParams(fields)}`, { headers });
  $("#unlock").hidden = reply.status !== 401;
  const body = await reply.json();
  if (!reply.ok) throw new Error(body.detail);
  return body;
}

function show(columns, rows, message) {
  const used = Object.entries(columns).filter(([, cell]) => rows.some((row, at) => cell(row, at) != null));
  const line = (tag, cells) => {
    const tr = make("tr");
    tr.append(...cells.map((textContent) => make(tag, { textContent })));
    return tr;
  };
  $("thead").replaceChildren(line("th", used.map(([label]) => label)));
  $("tbody").replaceChildren(...rows.map((row, at) => line("td", used.map(([, cell]) => cell(row, at)))));
  $("#message").textContent = message;
}

async function ask() {
  const [, route, field] = question();
  const more = { suggest: { why: true, new: $("#new").checked }, score: { tokens: true } }[route];
  const found = await get(route, { [field]: $("#name").value, ...more });
  if (route === "score") {
    const columns = { token: (one) => JSON.stringify(one.text), "log-probability": (one) => one.log_probability.toFixed(2) };
    return show(columns, found.by_token, `Perplexity ${found.perplexity.toFixed(1)}`);
  }
  const columns = {
    rank: (_, at) => at + 1,
    name: (one) => one.target,
    title: (one) => one.title,
    probability: (one) => one.probability?.toPrecision(3),
    similarity: (one) => one.similarity?.toFixed(3),
    why: (one) => one.why?.text,
  };
  show(columns, found.targets, found.notes.join("; "));
}

async function offer() {
  const [, route, field] = question();
  $("#fresh").hidden = route !== "suggest";
  if (route === "score") return;
  const found = await get("names", { text: $("#name").value, users: field === "user" });
  $("#names").replaceChildren(...found.map((one) => make("option", { value: one.name, label: one.title ?? "" })));
  $("#name").placeholder = found.length ? `as in ${found[0].title ?? found[0].name}` : "";
}

async function open() {
  const { kind, users } = await get("model", {});
  questions = QUESTIONS[kind].filter(([, , field]) => field !== "user" || users);
  $("#about").textContent = `A model of ${kind}` + (users ? `, with ${users.toLocaleString("en")} users` : "");
  $("#mode").replaceChildren(...questions.map(([textContent]) => make("option", { textContent })));
  $("#ask").hidden = false;
  show({}, [], "");
  await offer();
}

const reported = (action) => (event) => {
  event?.preventDefault();
  action().catch((error) => show({}, [], error.message));
};
$("#unlock").onsubmit = reported(open);
$("#ask").onsubmit = reported(ask);
$("#name").oninput = $("#mode").onchange = reported(offer);
reported(open)();
