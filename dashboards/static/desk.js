// Labelling by keyboard. `isTyping` is in site.js.
"use strict";

{
  const rows = [...document.querySelectorAll(".decide fieldset")];
  const rubric = document.querySelector("#rubric");
  const panel = document.querySelector(".following");
  const STEPS = { j: 1, k: -1, arrowdown: 1, arrowup: -1 };
  let current = 0;
  let isSending = false;

  // On a case's own page the form starts folded, and a stray key must not label anything.
  const isOffered = (element) => element && !element.closest(".labelling:not([open])");
  const choicesOf = (row) => [...row.querySelectorAll("[type=radio]")];
  const clear = (row) => choicesOf(row).forEach((one) => (one.checked = false));

  const mark = (position) => {
    current = Math.max(0, Math.min(rows.length - 1, position));
    rows.forEach((row, at) => row.classList.toggle("current", at === current));
    const score = CSS.escape(rows[current]?.dataset.score ?? "");
    const levels = panel && rubric.open && rubric.querySelector(`[data-score="${score}"]`);
    if (levels) rubric.scrollTop = levels.offsetTop - rubric.firstElementChild.offsetHeight - 8;
  };

  const goTo = (position) => {
    mark(position);
    const row = rows[current];
    row.scrollIntoView({ block: "nearest" });
    // The focus follows, or it would point at one row while the keys answer another.
    if (document.activeElement.closest("fieldset")) {
      (row.querySelector(":checked") ?? choicesOf(row)[0]).focus();
    }
  };

  // Gives whether the key was one of the rows'.
  const pressOnRow = (key, focused) => {
    const choices = choicesOf(rows[current]);
    const choice = choices.find((one) => one.dataset.number === key);
    const isInRow = focused.closest("fieldset");
    if (choice) {
      choice.checked = true;
      goTo(current + 1);
    } else if (key === "backspace" || key === "delete") {
      clear(rows[current]);
    } else if (key === "j" || key === "k" || (isInRow && key in STEPS)) {
      goTo(current + STEPS[key]);
    } else if (isInRow && (key === "arrowleft" || key === "arrowright")) {
      // Browsers would also choose it. Space does that.
      choices[choices.indexOf(focused) + (key === "arrowleft" ? -1 : 1)]?.focus();
    } else {
      return false;
    }
    return true;
  };

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (isTyping(event.target) && event.target.type !== "checkbox") {
      if (event.key === "Escape" && event.target.closest(".decide")) event.target.blur();
      return;
    }
    const key = event.key.toLowerCase();
    // A key that is held down would answer one row, or label one case, after another.
    if (event.repeat && !key.startsWith("arrow")) return;
    if (isOffered(rows[current]) && pressOnRow(key, event.target)) return event.preventDefault();
    const target = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
    if (!isOffered(target)) return;
    event.preventDefault();
    if (isTyping(target)) target.focus();
    else target.click();
  });

  rows.forEach((row, position) => {
    for (const type of ["focusin", "click"]) row.addEventListener(type, () => mark(position));
    row.querySelector(".clear").addEventListener("click", () => clear(row));
  });

  // A second key before the next page has come would save over the first.
  for (const form of document.querySelectorAll("form.decide, .receipt form")) {
    form.addEventListener("submit", (event) => {
      if (event.submitter?.hidden) return;
      if (isSending) event.preventDefault();
      isSending = true;
      // The request may be cancelled, and the page then stays.
      setTimeout(() => (isSending = false), 3000);
    });
  }

  // A page that Back restores from memory would not show the label that was just given on it.
  window.addEventListener("pageshow", (event) => {
    if (event.persisted && document.querySelector("form.decide")) location.reload();
  });

  if (panel) {
    // The rubric stays open from one case to the next.
    rubric.open = sessionStorage.getItem("rubric") === "true";
    rubric.addEventListener("toggle", () => {
      sessionStorage.setItem("rubric", rubric.open);
      if (rows.length) goTo(current);
    });
    const unfold = panel.querySelector(".unfold");
    unfold.addEventListener("click", () => {
      unfold.setAttribute("aria-expanded", panel.classList.toggle("unfolded"));
    });
  }
  mark(0);
}
