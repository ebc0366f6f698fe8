const byId = (id) => document.getElementById(id);
const count = (n) => n.toLocaleString("en-US");
const colourOf = (k) => palette[k % palette.length];

// Strings become text nodes, so a user's words are never read as markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function chip(k) {
  if (k < 0) return "none";
  const node = element("span", "chip", String(k));
  node.style.background = colourOf(k);
  return node;
}

// The positions of the names that hold any of the words typed, with exact matches first.
function matching(names, typed) {
  const whole = typed.trim().toLowerCase();
  const words = [whole, ...whole.split(/[\s,;，、]+/)].filter(Boolean);
  const wanted = new Set(words), exact = [], partial = [];
  if (!whole) return exact;
  names.forEach((name, i) => {
    const lower = name.toLowerCase();
    if (wanted.has(lower)) exact.push(i);
    else if (lower.includes(whole)) partial.push(i);
  });
  return exact.concat(partial);
}
