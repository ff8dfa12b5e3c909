// Filters that apply at once, and an overview that stays fresh on a wall.
"use strict";

for (const form of document.querySelectorAll("[data-submit-on-change]")) {
  form.addEventListener("change", () => form.submit());
}

// Going back restores what was chosen on leaving the page, which is not what the page shows.
addEventListener("pageshow", (event) => {
  if (event.persisted) document.querySelectorAll("form.filters").forEach((form) => form.reset());
});

const isTyping = (element) => element.matches("textarea, select, input:not([type=radio])");

if ("refresh" in document.body.dataset) {
  setInterval(async () => {
    // A reload while the server restarts would leave the browser's error page up for good.
    const health = await fetch("/healthz").catch(() => null);
    if (health?.ok && !isTyping(document.activeElement)) location.reload();
  }, 60_000);
}
