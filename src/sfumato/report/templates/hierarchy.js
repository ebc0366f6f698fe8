// Every class is a run of `order`. At the level in place p, the links after place p are broken.
const { names, order, links, levels, printed, layout } = tree;
const n = order.length;
const MOST_STOPS = 80, CLASSES_AT_ONCE = 25, NAMES_AT_ONCE = 30, MOST_FOUND = 100;

const classCounts = levels.map(() => 0);
for (const place of links) classCounts[place] += 1;
classCounts.reduce((left, merges, place) => (classCounts[place] = left - merges), n);

const firstPlace = (test) => {
  const place = levels.findIndex((_, p) => test(p));
  return place < 0 ? levels.length : place;
};
const placeOfCount = (most) => firstPlace((p) => classCounts[p] <= Math.max(most, 1));
const placeOfLevel = (level) => Math.max(firstPlace((p) => levels[p] < level - 1e-9) - 1, 0);

// The slider's stops: every level, or class counts that grow in equal ratios.
let stops = [...levels.keys()];
if (stops.length > MOST_STOPS) {
  const counts = Array.from({ length: MOST_STOPS + 1 }, (_, k) => Math.round(n ** (k / MOST_STOPS)));
  stops = [...new Set([tree.chosen, ...counts.map(placeOfCount)])];
}
stops.sort((a, b) => b - a);

// Numbered by their first member, as in classes.csv.
function classesAt(place) {
  const runOf = new Int32Array(n), numbers = new Int32Array(n).fill(-1), classes = [];
  for (let k = 1, run = 0; k < n; k++) runOf[order[k]] = links[k - 1] > place ? ++run : run;
  const labels = runOf.map((run, object) => {
    if (numbers[run] < 0) numbers[run] = classes.push({ number: classes.length, members: [] }) - 1;
    classes[numbers[run]].members.push(object);
    return numbers[run];
  });
  return { labels, classes };
}

// The first `most` items, and a button that adds the next ones.
function inParts(items, most, draw, noun, wrap = (button) => button) {
  const drawn = draw(items.slice(0, most));
  if (items.length <= most) return drawn;
  const button = element("button", "", `and ${count(items.length - most)} more${noun}`);
  const holder = wrap(button);
  button.onclick = () => holder.replaceWith(...inParts(items.slice(most), 4 * most, draw, noun, wrap));
  return [...drawn, holder];
}

function line(mark, size, members) {
  const draw = (some) => [some.map((i) => names[i]).join(", ") + (some.at(-1) === members.at(-1) ? "" : ", ")];
  const list = element("span", "members", ...inParts(members, NAMES_AT_ONCE, draw, ""));
  return element("li", "", mark, element("span", "soft", size), list);
}

const objects = (size) => `${count(size)} object${size === 1 ? "" : "s"}`;

function listClasses(classes) {
  const many = classes.length > CLASSES_AT_ONCE;
  const bySize = [...classes].sort((a, b) => b.members.length - a.members.length);
  const alone = many ? classes.filter((c) => c.members.length === 1).map((c) => c.members[0]) : [];
  const listed = many ? bySize.slice(0, classes.length - alone.length) : classes;
  const draw = (some) => some.map((c) => line(chip(c.number), objects(c.members.length), c.members));
  byId("classes").replaceChildren(
    ...inParts(listed, CLASSES_AT_ONCE, draw, " classes", (button) => element("li", "more", button)),
    ...(alone.length ? [line(element("span", "soft", "alone"), objects(alone.length), alone)] : []),
  );
  byId("shares").replaceChildren(...bySize.slice(0, 60).map((c) => {
    const bar = element("span", "");
    Object.assign(bar.style, { width: `${100 * c.members.length / n}%`, background: colourOf(c.number) });
    bar.title = `class ${c.number}: ${objects(c.members.length)}`;
    return bar;
  }));
}

function moveCut(place, level, labels) {
  const [low, high] = layout.span, [zero, one] = layout.pixels;
  const y = (at) => zero + (one - zero) * Math.min(Math.max(at, low), high);
  byId("cut").setAttribute("transform", `translate(0 ${y(level) - y(tree.level)})`);
  const paths = byId("branches").querySelectorAll("path");
  layout.branches.forEach(([merged, position], k) => {
    paths[k].style.stroke = merged <= place ? colourOf(labels[order[position]]) : "#7b8794";
  });
}

let shownLabels;

function search() {
  const typed = byId("find")?.value;
  if (typed === undefined) return;
  const found = matching(names, typed).slice(0, MOST_FOUND);
  const lines = found.map((i) => element("tr", "", element("td", "", names[i]), element("td", "", chip(shownLabels[i]))));
  const remark = typed.trim() && !found.length ? "No object has that name." : "";
  byId("found").replaceChildren(element("table", "", ...lines), element("div", "soft", remark));
}

function show(place, level = levels[place], source = null) {
  const { labels, classes } = classesAt(place);
  const values = {
    slider: stops.findLastIndex((stop) => stop >= place),
    level: Math.abs(level - levels[place]) < 1e-9 ? printed[place] : level,
    "n-classes": classes.length,
  };
  for (const [id, value] of Object.entries(values)) if (id !== source) byId(id).value = value;
  const how = `${count(classes.length)} class${classes.length === 1 ? "" : "es"}`;
  const range = place + 1 < levels.length ? `above ${printed[place + 1]} and up to` : "up to";
  const f = tree.f && tree.f[place] !== "–" ? ` F is ${tree.f[place]}.` : "";
  byId("slider").setAttribute("aria-valuetext", how);
  byId("reading").replaceChildren(
    element("b", "", how), ` at levels ${range} ${printed[place]}.${f} `,
    place === tree.chosen ? "" : element("span", "soft", "To write them to a file, use ", element("code", "", `-c ${classes.length}`), "."),
  );
  byId("reset").style.visibility = place === tree.chosen ? "hidden" : "visible";
  shownLabels = labels;
  listClasses(classes);
  moveCut(place, level, labels);
  search();
}

function onNumber(id, act) {
  byId(id).addEventListener("input", ({ target }) => {
    if (target.value !== "") act(Number(target.value));
  });
}

byId("slider").max = stops.length - 1;
onNumber("slider", (stop) => show(stops[stop], undefined, "slider"));
onNumber("level", (level) => show(placeOfLevel(level), level, "level"));
onNumber("n-classes", (most) => show(placeOfCount(most), undefined, "n-classes"));
byId("find")?.addEventListener("input", search);
byId("reset").onclick = () => show(tree.chosen, tree.level);
for (const row of document.querySelectorAll("tr[data-classes]")) {
  row.querySelector("button").onclick = () => {
    show(placeOfCount(Number(row.dataset.classes)));
    byId("levels").scrollIntoView();
  };
}
show(tree.chosen, tree.level);
