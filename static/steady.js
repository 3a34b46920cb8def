// Keeps a list still while someone is using it, so that an update never moves what they are about to press or changes
// what they chose. New rows go to the element that its `data-steady` names, and a toast says what else is new.

/** How long after its last sign of use a list is taken to be left alone. */
const IN_USE_FOR_MS = 30_000;

let usedAt = -Infinity;

for (const type of ["pointermove", "pointerdown", "keyup"]) {
  document.addEventListener(type, ({ target }) => {
    const isOnAList = target instanceof Element && target.closest("[data-steady], .batch, #arrived");
    usedAt = isOnAList ? performance.now() : -Infinity;
  });
}
document.documentElement.addEventListener("pointerleave", ({ pointerType }) => pointerType === "mouse" && release());
// A form that has done its work is reset, and its result must show at once.
document.addEventListener("reset", release);

function release() {
  usedAt = -Infinity;
}

/**
 * @param {Element} fresh the newest `main`
 * @returns {boolean} whether the page must stay as it is
 */
export function holdStill(fresh) {
  const hasChosen = document.querySelector("form:has([data-steady]) input:checked") !== null;
  const isHeld = document.querySelector("[data-steady] > [id]") !== null && (hasChosen || performance.now() - usedAt < IN_USE_FOR_MS);
  const toast = document.getElementById("held");
  if (!isHeld) {
    toast?.toggleAttribute("hidden", true);
    return false;
  }

  for (const list of fresh.querySelectorAll("[data-steady]")) {
    const arrivals = [...list.children].filter((row) => row.id && !document.getElementById(row.id));
    // A row that is on the page already may have become a member of a new row's group.
    for (const row of arrivals) row.querySelector(".members")?.remove();
    document.getElementById(list.getAttribute("data-steady") ?? "")?.append(...arrivals);
  }
  const [news, shown] = [fresh, document].map((page) => page.querySelector("[data-news]"));
  if (toast && news && news.textContent !== shown?.textContent) {
    toast.replaceChildren(...news.childNodes, " The list is put in order when you leave it alone.");
    toast.hidden = false;
  }
  return true;
}
