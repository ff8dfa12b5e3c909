// Labelling by keyboard. `isTyping` is in site.js.
"use strict";

const rows = [...document.querySelectorAll("fieldset")];
let current = 0;

function goTo(row) {
  current = Math.max(0, Math.min(rows.length - 1, row));
  rows.forEach((one, position) => one.classList.toggle("current", position === current));
}
goTo(0);

document.addEventListener("keydown", (event) => {
  // A key that is held down would label one case after another.
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (isTyping(event.target)) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const key = CSS.escape(event.key.toLowerCase());
  const choice = rows[current]?.querySelector(`[data-number="${key}"]`);
  const target = document.querySelector(`[data-key="${key}"]`);
  if (choice) {
    choice.checked = true;
    goTo(current + 1);
  } else if (key === "j" || key === "k") {
    goTo(current + (key === "j" ? 1 : -1));
  } else if (target) {
    event.preventDefault();
    if (isTyping(target)) target.focus();
    else target.click();
  }
});
