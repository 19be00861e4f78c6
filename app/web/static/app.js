// Text from the server only ever goes into the page as text.

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

async function toggleRecord(link) {
  if (link.nextElementSibling?.matches("pre.raw")) return link.nextElementSibling.remove();
  const shown = element("pre", "raw", "Loading…");
  link.after(shown);
  try {
    const page = new DOMParser().parseFromString(await (await fetch(link.href)).text(), "text/html");
    shown.textContent = page.querySelector("pre.raw").textContent;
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
    location.search = query;
  }, dragging);
}

for (const lane of document.querySelectorAll(".lanes > svg")) {
  lane.addEventListener("pointerdown", (event) => event.target.closest("a") || zoomByDragging(lane, event));
}

async function upload(file) {
  const row = element("p", "finding row", `${file.name}: scoring…`);
  document.querySelector("#uploads").prepend(row);
  const result = await fetch("/api/v1/bundles", { method: "POST", body: file })
    .then((response) => response.json())
    .catch(() => ({ detail: "it could not be sent; pack a folder as a zip first, and check the size limit" }));
  const status = result.status ?? "rejected";
  row.replaceChildren(element("span", `tag ${status}`, status));
  if (status === "rejected") return row.append(`${file.name}: ${result.reason ?? result.detail}`);
  const link = element("a", "", result.episode_id);
  link.href = `/episode?${new URLSearchParams({ id: result.episode_id })}`;
  const bounds = new Set([result.score_min, result.score_max].map((score) => score?.toFixed(2)));
  row.append(link, [...bounds].join(" to "));
}

const drop = document.querySelector("#drop");
if (drop) {
  const uploadAll = async (files) => {
    for (const file of [...files]) await upload(file);
  };
  drop.addEventListener("change", (event) => uploadAll(event.target.files));
  drop.addEventListener("dragleave", () => drop.classList.remove("over"));
  drop.addEventListener("dragover", (event) => {
    event.preventDefault();
    drop.classList.add("over");
  });
  drop.addEventListener("drop", (event) => {
    event.preventDefault();
    drop.classList.remove("over");
    uploadAll(event.dataTransfer.files);
  });
}
