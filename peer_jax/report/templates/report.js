const PAGE = 56;
const rows = [...document.querySelectorAll(".suspect")];
const [given, suggested, shown, more] = ["given", "suggested", "shown", "more"].map((id) =>
  document.getElementById(id),
);
let limit = PAGE;

function show(count) {
  limit = count;
  let matches = 0;
  for (const row of rows) {
    const fits = [given, suggested].every(({ id, value }) => !value || row.dataset[id] === value);
    matches += fits;
    row.hidden = !fits || matches > limit;
  }
  shown.textContent = matches
    ? `Showing ${Math.min(limit, matches)} of ${matches}`
    : "No such row on this page";
  more.hidden = matches <= limit;
}

if (rows.length) {
  given.onchange = suggested.onchange = () => show(PAGE);
  more.onclick = () => show(limit + 4 * PAGE);
  document.addEventListener("click", ({ target }) => {
    if (!target.dataset.show) return;
    [given.value, suggested.value] = target.dataset.show.split(",");
    show(PAGE);
    document.getElementById("suspects").scrollIntoView();
  });
  show(PAGE);
}
