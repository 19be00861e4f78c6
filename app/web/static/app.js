// Text from the server only ever goes into the page as text.

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

// In a query's result a record gets a row of its own, since a cell may be a few characters wide.
function placeFor(link) {
  const row = link.closest("#answer tr");
  const place = element(row ? "tr" : "div", "opened", "");
  (row ?? link).after(place);
  if (!row) return [place, place];
  const cell = place.appendChild(Object.assign(element("td", "", ""), { colSpan: row.cells.length }));
  const inner = cell.appendChild(element("div", "pinned", ""));
  inner.style.width = `${row.closest(".card").clientWidth - 24}px`;
  return [place, inner];
}

const opened = new WeakMap();

async function toggleRecord(link) {
  if (opened.has(link)) {
    opened.get(link).remove();
    return opened.delete(link);
  }
  const [place, inner] = placeFor(link);
  opened.set(link, place);
  const shown = inner.appendChild(element("pre", "raw", "Loading…"));
  try {
    const page = new DOMParser().parseFromString(await (await fetch(link.href)).text(), "text/html");
    shown.textContent = page.querySelector("pre.raw").textContent;
    const whole = page.querySelector("#whole");
    if (whole) inner.append(Object.assign(element("a", "", whole.textContent), { href: whole.getAttribute("href") }));
  } catch {
    shown.textContent = "The server did not give the record.";
  }
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-record]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  toggleRecord(link);
});

document.querySelector("textarea")?.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form.requestSubmit();
});

function zoomByDragging(lane, down) {
  const box = lane.getBoundingClientRect();
  const shares = (event) => [down, event].map((at) => (at.clientX - box.left) / box.width).sort((a, b) => a - b);
  const selection = lane.appendChild(document.createElementNS(lane.namespaceURI, "rect"));
  const dragging = new AbortController();
  addEventListener("pointermove", (event) => {
    const [left, right] = shares(event).map((share) => share * lane.viewBox.baseVal.width);
    const attributes = { class: "selection", x: left, width: right - left, height: 1 };
    for (const [name, value] of Object.entries(attributes)) selection.setAttribute(name, value);
  }, dragging);
  addEventListener("pointerup", (event) => {
    dragging.abort();
    selection.remove();
    if (Math.abs(event.clientX - down.clientX) < 5) return;
    const [start, end] = [+lane.parentNode.dataset.start, +lane.parentNode.dataset.end];
    const [from, to] = shares(event).map((share) => (start + share * (end - start)).toFixed(3));
    const query = new URLSearchParams(location.search);
    query.set("start", from);
    query.set("end", to);
    query.delete("page");
    location.assign(`?${query}#timeline`);
  }, dragging);
}

for (const lane of document.querySelectorAll(".lanes > svg")) {
  lane.addEventListener("pointerdown", (event) => event.target.closest("a") || zoomByDragging(lane, event));
}

// The page that an episode was opened from, and how far down it was, so that the way back keeps the reader's place.
const list = JSON.parse(sessionStorage.getItem("list"));
const back = document.querySelector("#back");
const remember = (place) => sessionStorage.setItem("list", JSON.stringify(place));

if (back && list?.episode === back.dataset.episode) {
  back.firstElementChild.href = list.href;
  back.hidden = false;
  back.addEventListener("click", () => remember({ ...list, isReturning: true }));
} else if (list?.isReturning && list.href === location.href) {
  scrollTo(0, list.scrollY);
  remember({ ...list, isReturning: false });
}

document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="./episode?"]');
  if (link && !back) remember({ href: location.href, scrollY, episode: new URL(link.href).searchParams.get("id") });
});
