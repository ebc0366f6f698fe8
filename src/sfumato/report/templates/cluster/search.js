const MOST_FOUND = 100;

byId("find").addEventListener("input", (event) => {
  const found = matching(directory.name, event.target.value);
  const share = (k, degree) => element("td", "text", chip(k), k < 0 ? "" : ` ${degree.toFixed(2)}`);
  const lines = found.slice(0, MOST_FOUND).map((i) => element(
    "tr", "",
    element("td", "", directory.name[i]),
    element("td", "soft", `row ${directory.row[i]}`),
    share(directory.cluster[i], directory.membership[i]),
    directory.other_membership[i] >= 0.005 ? share(directory.other[i], directory.other_membership[i]) : element("td", ""),
  ));
  let remark = found.length > MOST_FOUND ? `and ${count(found.length - MOST_FOUND)} more` : "";
  if (!found.length && event.target.value.trim()) remark = "No clustered row has that name.";
  byId("found").replaceChildren(element("table", "", ...lines), element("div", "soft", remark));
});

// The directory is in order of falling membership, so a core is its cluster's first rows.
for (const list of document.querySelectorAll("details[data-core]")) {
  const members = directory.name.filter((_, i) => directory.cluster[i] === Number(list.dataset.core));
  list.lastElementChild.textContent = members.slice(0, Number(list.dataset.size)).join(", ");
}
