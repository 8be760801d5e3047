const entryForm = document.getElementById("filters");
const timelineForm = document.getElementById("timeline-filters");
const fields = [...document.querySelectorAll("form input, form select")];
const entries = [...document.querySelectorAll(".entry")];
const events = [...document.querySelectorAll(".events > li")];

const chosen = () => Object.fromEntries(fields.map((field) => [field.name, field.value.trim()]));

function hasWords(element, words) {
  const text = element.textContent.toLowerCase();
  return words.toLowerCase().split(" ").every((word) => text.includes(word));
}

// A file matches by its whole path, and a folder by all that is in it.
function hasFile(element, wanted) {
  const name = wanted.replace(/^\.\//, "").replace(/\/$/, "");
  const holders = [element, ...element.querySelectorAll("[data-paths]")].filter((holder) => holder.dataset.paths);
  const matches = (path) => path === name || path.startsWith(`${name}/`);
  return !name || holders.some((holder) => JSON.parse(holder.dataset.paths).some(matches));
}

function filter() {
  const { text, file, kind, principle, timeline } = chosen();
  for (const entry of entries) {
    const isOfKind = !kind || entry.classList.contains(kind);
    const hasPrinciple = !principle || entry.dataset.principle === principle;
    entry.hidden = !(isOfKind && hasPrinciple && hasWords(entry, text) && hasFile(entry, file));
  }
  for (const event of events) {
    event.hidden = !(hasWords(event, timeline) && hasFile(event, file));
    if (timeline && !event.hidden) event.firstElementChild.open = true;
  }
  const count = (all) => `${all.filter((item) => !item.hidden).length} of ${all.length}`;
  entryForm.elements.count.value = count(entries) + (principle ? ` with the principle “${principle}”` : "");
  timelineForm.elements.count.value = count(events) + (file ? ` with ${file}` : "");
  document.getElementById("show-all").hidden = fields.every((field) => !field.value);
}

function setFilters(query) {
  const values = new URLSearchParams(query);
  for (const field of fields) field.value = values.get(field.name) ?? "";
  filter();
}

// The filters live in the address, so that Back and a reload bring them back.
function rememberFilters() {
  history.replaceState(null, "", `#${new URLSearchParams(Object.entries(chosen()).filter(([, value]) => value))}`);
}

function followAddress() {
  const address = location.hash.slice(1);
  const target = document.getElementById(address);
  if (!target) return setFilters(address);
  if (target.closest("[hidden]")) setFilters("");
  const holder = target.closest("details");
  if (holder) holder.open = true;
  target.scrollIntoView();
}

for (const form of [entryForm, timelineForm]) {
  form.hidden = false;
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    filter();
    rememberFilters();
  });
}
for (const link of document.querySelectorAll('a[href^="#"][href*="="]')) {
  link.addEventListener("click", () => document.getElementById("entries").scrollIntoView());
}
for (const button of document.querySelectorAll(".copy button")) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
  });
}
window.addEventListener("hashchange", followAddress);
filter();
followAddress();
