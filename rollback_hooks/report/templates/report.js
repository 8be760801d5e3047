const form = document.getElementById("filters");
const entries = [...document.querySelectorAll(".entry")];

function filter() {
  const words = form.elements.text.value.toLowerCase().split(" ");
  const kind = form.elements.kind.value;
  for (const entry of entries) {
    const text = entry.textContent.toLowerCase();
    entry.hidden = !(entry.classList.contains(kind) && words.every((word) => text.includes(word)));
  }
  form.elements.count.value = `${entries.filter((entry) => !entry.hidden).length} of ${entries.length}`;
}

if (form) {
  form.hidden = false;
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  // A link from the timeline must not lead to an entry that is filtered out.
  window.addEventListener("hashchange", () => {
    const target = document.getElementById(location.hash.slice(1));
    if (!target?.hidden) return;
    form.reset();
    filter();
    target.scrollIntoView();
  });
  filter();
}
