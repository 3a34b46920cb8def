// The second tap of a double tap can land on whatever has taken the place of the first one's button. So for a moment
// after a press that did something, another at the same spot is ignored. Keys are never ignored.

const DOUBLE_WITHIN_MS = 700;
/** A finger comes down less exactly than a mouse. */
const NEAR_PX = { touch: 30, other: 5 };

/** @typedef {{ x: number, y: number, at: number }} Press */

/** @type {Press | null} */
let latest = null;

/** The latest press has done something. It is stored, because the next tap may come on the next page. */
export function noteEffect() {
  sessionStorage.setItem("press", JSON.stringify(latest));
}

/** @param {MouseEvent} event */
function guard(event) {
  if (event.detail === 0) return;
  const press = { x: event.clientX, y: event.clientY, at: Date.now() };
  /** @type {Press | null} */
  const first = JSON.parse(sessionStorage.getItem("press") ?? "null");
  const near = event instanceof PointerEvent && event.pointerType === "mouse" ? NEAR_PX.other : NEAR_PX.touch;
  if (first && press.at - first.at < DOUBLE_WITHIN_MS && Math.hypot(press.x - first.x, press.y - first.y) <= near) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else {
    latest = press;
  }
}

document.addEventListener("click", guard, { capture: true });
