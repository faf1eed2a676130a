// The table of a report: finding a case, and opening a failure. The address says which is open.
import { isShortcut, toolbar } from "../recording/show/page/dom.js";

const table = /** @type {HTMLTableElement} */ (document.querySelector("table.cases"));
const caseRows = [...table.tBodies[0].rows];
const dialogs = new Map([...document.querySelectorAll("dialog")].map((dialog) => [dialog.dataset.case, dialog]));
const finder = toolbar("Search the cases");
table.before(finder.bar);

/** @param {HTMLTableRowElement | undefined} row */
function goTo(row) {
  for (const other of caseRows) other.classList.toggle("selected", other === row);
  row?.querySelector("a")?.focus();
}

/**
 * The next row in view that has failed, after the one with the focus or the selected one.
 * @param {number} step
 */
function nextWrong(step) {
  const current = document.activeElement?.closest(".cases tr") ?? table.querySelector(".selected");
  const at = caseRows.findIndex((row) => row === current);
  const order = step > 0 ? [...caseRows.slice(at + 1), ...caseRows] : [...caseRows, ...caseRows.slice(0, Math.max(at, 0))].reverse();
  return order.find((row) => !row.hidden && row.classList.contains("wrong"));
}

function narrow() {
  const wanted = finder.search.value.toLowerCase();
  for (const row of caseRows) {
    const told = dialogs.get(row.id)?.querySelector(".report")?.textContent ?? "";
    const words = [...row.cells].map((cell) => cell.textContent).join(" ") + told;
    row.hidden = !words.toLowerCase().includes(wanted) || (finder.only.checked && !row.classList.contains("wrong"));
  }
  finder.status.textContent = `${caseRows.filter((row) => !row.hidden).length} of ${caseRows.length} cases`;
}

function follow() {
  const id = location.hash.slice(1).split("/")[0];
  const [row, dialog] = [caseRows.find((one) => one.id === id), dialogs.get(id)];
  if (dialog?.open) return;
  for (const other of dialogs.values()) other.close();
  if (row) row.hidden = false;
  // A dialog gives the focus back to what had it.
  if (row) goTo(row);
  dialog?.showModal();
}

for (const dialog of dialogs.values()) {
  dialog.querySelector(".back")?.addEventListener("click", () => dialog.close());
  dialog.querySelector(".onward")?.addEventListener("click", () => {
    const ids = [...dialogs.keys()];
    location.hash = ids[(ids.indexOf(dialog.dataset.case) + 1) % ids.length] ?? "";
  });
  dialog.addEventListener("close", () => {
    // Or its link would lead nowhere new.
    if (!document.querySelector("dialog[open]") && location.hash.slice(1).split("/")[0] === dialog.dataset.case) {
      history.replaceState(null, "", "#");
    }
  });
}

finder.bar.addEventListener("input", narrow);
finder.search.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  // Or the same key would open the link that gets the focus.
  event.preventDefault();
  goTo(caseRows.find((row) => !row.hidden));
});
finder.next.onclick = () => goTo(nextWrong(1));
finder.next.disabled = !nextWrong(1);
addEventListener("keydown", (event) => {
  if (!isShortcut(event) || document.querySelector("dialog[open]")) return;
  const shown = caseRows.filter((row) => !row.hidden);
  const at = shown.findIndex((row) => row.contains(document.activeElement));
  /** @type {Record<string, (() => void) | undefined>} */
  const keys = {
    "/": () => finder.search.focus(),
    n: () => goTo(nextWrong(1)),
    N: () => goTo(nextWrong(-1)),
    ArrowDown: () => goTo(shown[at + 1] ?? shown[at]),
    ArrowUp: () => goTo(shown[at - 1] ?? shown[0]),
    PageDown: () => goTo(shown[at + 15] ?? shown.at(-1)),
    PageUp: () => goTo(shown[at - 15] ?? shown[0]),
    Home: () => goTo(shown[0]),
    End: () => goTo(shown.at(-1)),
  };
  if (keys[event.key]) event.preventDefault();
  keys[event.key]?.();
});
addEventListener("hashchange", follow);
narrow();
follow();
