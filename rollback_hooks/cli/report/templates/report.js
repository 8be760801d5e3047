const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const form = byId("filters");
const fields = all("input, select", form);
const [entries, turns, rollbacks, calls] = [".entry", ".turn", ".rollback", ".call"].map((kind) => all(kind));
const knownPaths = [...new Set(all("[data-path]").map((element) => element.dataset.path))].sort();
const MOST_SUGGESTIONS = 8;
const MOST_HIGHLIGHTED = 300;
const openedByFilters = new Set();

function remembered(compute) {
  const known = new Map();
  return (key) => (known.has(key) ? known : known.set(key, compute(key))).get(key);
}

// The page's own words are left out, or a search for "undo" or "12" would find every call.
const textNodesOf = remembered((element) => {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  return nodes.filter((node) => node.data.trim() && !node.parentElement.closest(".copy, .label, dt, time"));
});
const textOf = remembered((element) => textNodesOf(element).map((node) => node.data).join("\n").toLowerCase());
const filesOf = remembered((element) => all("[data-path]", element));
const headingsOf = (turn) => all(":scope > details > summary, .whole-prompt", turn);

// A whole path means that file or folder. Any other text means each path that contains it.
const pathsMeantBy = remembered((file) => {
  const name = knownPaths.includes(file) ? file : file.trim().replace(/^\.\/|\/$/g, "");
  const exact = knownPaths.filter((path) => path === name || path.startsWith(`${name}/`));
  const similar = knownPaths.filter((path) => path.toLowerCase().includes(name.toLowerCase()));
  const isWhole = new Set(exact);
  const hasThatName = (path) => path.toLowerCase().endsWith(`/${name.toLowerCase()}`);
  const suggested = similar.filter((path) => !isWhole.has(path)).sort((a, b) => hasThatName(b) - hasThatName(a));
  return { paths: new Set(exact.length ? exact : similar), suggested };
});

const chosen = () => Object.fromEntries(fields.map((field) => [field.name, field.value]));

function queryOf({ text, file, kind, principle }) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  return { words, paths: file.trim() ? pathsMeantBy(file).paths : null, kind, principle };
}

function matches(element, { words, paths }) {
  const hasFile = !paths || filesOf(element).some((file) => paths.has(file.dataset.path));
  return hasFile && words.every((word) => textOf(element).includes(word));
}

function matchingEntries({ kind, principle, ...query }) {
  const isOfKind = (entry) => !kind || entry.classList.contains(kind);
  const hasPrinciple = (entry) => !principle || entry.dataset.principle === principle;
  return entries.filter((entry) => isOfKind(entry) && hasPrinciple(entry) && matches(entry, query));
}

// The words that no call has may be in the turn's prompt. If all of them are, the turn matches and none of its calls.
function matchesIn(turn, query) {
  const found = all(".call", turn).filter((call) => matches(call, query));
  if (found.length) return found;
  const words = query.words.filter((word) => !headingsOf(turn).some((heading) => textOf(heading).includes(word)));
  return words.length || query.paths ? all(".call", turn).filter((call) => matches(call, { ...query, words })) : [turn];
}

function unfold(element) {
  for (let fold = element.closest("details"); fold; fold = fold.parentElement.closest("details")) {
    const isInSummary = fold.firstElementChild.contains(element);
    if (!fold.open && !isInSummary) openedByFilters.add(fold);
    fold.open ||= !isInSummary;
  }
}

// The words are marked as ranges, so nothing that was typed or recorded is ever parsed as markup.
function mark(found, { words, paths }) {
  const ranges = [];
  for (const element of found.slice(0, MOST_HIGHLIGHTED)) {
    const files = filesOf(element).filter((file) => paths?.has(file.dataset.path));
    for (const file of files) file.classList.add("match");
    // A rollback stays folded, or its diffs would bury the calls.
    const reveal = element.matches(".rollback") ? () => {} : unfold;
    if (files.length) reveal(files[0]);
    for (const word of words) {
      const holders = textNodesOf(element).filter((node) => node.data.toLowerCase().includes(word));
      if (holders.length) reveal(holders[0].parentElement);
      const pattern = new RegExp(word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
      for (const node of holders) {
        for (const { index } of node.data.matchAll(pattern)) {
          const ends = { startContainer: node, startOffset: index, endContainer: node, endOffset: index + word.length };
          ranges.push(new StaticRange(ends));
        }
      }
    }
  }
  CSS.highlights?.set("found", ranges.reduce((highlight, range) => highlight.add(range), new Highlight()));
}

function showCounts(filters, entryCount, callCount) {
  const narrowed = (count, total) => (count === total ? `${total}` : `${count} of ${total}`);
  byId("entry-count").textContent = `${narrowed(entryCount, entries.length)} ${entries.length === 1 ? "entry" : "entries"}`;
  byId("call-count").textContent = `${narrowed(callCount, calls.length)} ${calls.length === 1 ? "call" : "calls"}`;
  byId("any-principle").textContent = `Principle “${filters.principle}” ✕`;
  byId("any-principle").hidden = !filters.principle;
  byId("show-all").hidden = fields.every((field) => !field.value);
  // A link adds its filter to the others, so its count is that of the list that it would show.
  for (const holder of all(".counted")) {
    const own = Object.fromEntries(new URLSearchParams(holder.querySelector("a").hash.slice(1)));
    const count = (others) => matchingEntries(queryOf({ ...others, ...own })).length;
    holder.querySelector(".count").textContent = narrowed(count(filters), count({ text: "", file: "" }));
  }
}

function showSuggestions(file) {
  const paths = file.trim() ? pathsMeantBy(file).suggested : [];
  const links = paths.slice(0, MOST_SUGGESTIONS).map((path) => {
    return Object.assign(document.createElement("a"), { href: `#${new URLSearchParams({ file: path })}`, textContent: path });
  });
  const more = paths.length > links.length ? [`and ${paths.length - links.length} more`] : [];
  byId("suggestions").replaceChildren(...(links.length ? ["Paths:", ...links, ...more] : []));
}

// `target` is what a link has led to. It is shown whole, whatever the filters say.
function filter(target) {
  const filters = chosen();
  const query = queryOf(filters);
  const isSearching = Boolean(query.words.length || query.paths);
  for (const fold of openedByFilters) fold.open = false;
  openedByFilters.clear();
  for (const element of all(".match, .target")) element.classList.remove("match", "target");

  const foundEntries = matchingEntries(query);
  const foundRollbacks = rollbacks.filter((rollback) => matches(rollback, query));
  const inTurns = isSearching ? turns.flatMap((turn) => matchesIn(turn, query)) : turns;
  const foundCalls = inTurns.filter((element) => element.matches(".call"));
  const shown = new Set([...foundEntries, ...foundRollbacks, ...inTurns, target]);
  for (const element of [...entries, ...rollbacks]) element.hidden = !shown.has(element);
  for (const turn of turns) {
    const own = all(".call", turn);
    for (const call of own) call.hidden = !shown.has(turn) && !shown.has(call);
    const left = own.filter((call) => call.hidden).length;
    turn.hidden = !shown.has(turn) && left === own.length;
    const textContent = `Show this turn's ${left} other ${left === 1 ? "call" : "calls"}`;
    Object.assign(turn.querySelector(".whole-turn"), { textContent, hidden: !left });
  }
  for (const call of foundCalls) {
    call.classList.add("match");
    unfold(call);
  }
  const headings = turns.filter((turn) => !turn.hidden).flatMap(headingsOf);
  mark(isSearching ? [...foundCalls, ...foundEntries, ...foundRollbacks, ...headings] : [], query);
  showCounts(filters, foundEntries.length, isSearching ? foundCalls.length : calls.length);
  showSuggestions(filters.file);
  form.parentElement.style.setProperty("--bar-height", `${form.offsetHeight}px`);
}

// The address holds the filters and, as `at`, the target, so that Back and a reload bring both back.
const addressOf = (values) => `#${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;
const valuesIn = (hash) => (hash.includes("=") ? Object.fromEntries(new URLSearchParams(hash.slice(1))) : { at: hash.slice(1) });

function followAddress() {
  const values = valuesIn(location.hash);
  for (const field of fields) field.value = values[field.name] ?? "";
  const target = byId(values.at ?? "");
  filter(target);
  if (!target) return;
  target.classList.add("target");
  unfold(target.querySelector(":scope > details.card") ?? target);
  target.focus({ preventScroll: true });
  target.scrollIntoView();
}

function go(values) {
  history.pushState(null, "", addressOf({ ...chosen(), ...values }));
  followAddress();
  if (values.at) return;
  // The link may now be hidden, and the keyboard would lose its place with it.
  byId("entry-count").focus({ preventScroll: true });
  byId("entries").scrollIntoView();
  if (form.getBoundingClientRect().top < 0) form.scrollIntoView();
}

form.hidden = false;
form.addEventListener("input", () => {
  history.replaceState(null, "", addressOf(chosen()));
  filter();
  // The list has changed under a bar that sticks to the top, and its start would be out of sight.
  if (byId("entries").getBoundingClientRect().top < 0) byId("entries").scrollIntoView();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  const first = document.querySelector(".call.match") ?? document.querySelector(":is(.entry, .events > li):not([hidden])");
  if (first) go({ at: first.id });
});
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || fields.includes(event.target)) return;
  if (event.key === "/") {
    event.preventDefault();
    form.elements.text.focus();
    form.elements.text.select();
  } else if (event.key === "n" || event.key === "N") {
    const found = event.key === "n" ? all(".call.match") : all(".call.match").reverse();
    const next = found[(found.indexOf(event.target.closest(".call")) + 1) % found.length];
    if (next) go({ at: next.id });
  }
});
document.addEventListener("click", async (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    go(valuesIn(link.hash));
  } else if (event.target.matches(".copy button")) {
    await navigator.clipboard.writeText(event.target.previousElementSibling.textContent);
    event.target.textContent = "Copied";
  }
});
for (const button of all(".copy button")) button.hidden = !navigator.clipboard;
window.addEventListener("popstate", followAddress);
followAddress();
