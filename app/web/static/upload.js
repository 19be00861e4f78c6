// Sends chosen files one after another. Text from the server only ever goes into the page as text.

const drop = document.querySelector("#drop");
const list = document.querySelector("#uploads");
// A page's own address may hold a password, with which fetch refuses to work.
const here = location.origin + location.pathname;
let unfinished = 0;
let queue = Promise.resolve();

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function show(row, file, status, ...rest) {
  row.replaceChildren(element("span", `tag ${status}`, status), element("b", "", file.name), ...rest);
}

async function send(file, row) {
  show(row, file, "scoring");
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    return show(row, file, "rejected", "It cannot be read. Pack a folder as a zip first.");
  }
  let response;
  try {
    const route = new URL(`./api/v1/bundles?${new URLSearchParams({ name: file.name })}`, here);
    response = await fetch(route, { method: "POST", body: file });
  } catch {
    return show(row, file, "not sent", "The server is unreachable, or cut the upload short. Choose the file again.");
  }
  if (response.status === 429) {
    show(row, file, "waiting", "The server is busy with your other uploads.");
    await new Promise((resume) => setTimeout(resume, 1000 * (Number(response.headers.get("Retry-After")) || 2)));
    return send(file, row);
  }
  const result = await response.json().catch(() => ({}));
  const said = result.reason ?? result.detail ?? response.statusText;
  if ([413, 415, 422].includes(response.status)) return show(row, file, "rejected", said);
  if (!response.ok) return show(row, file, "not sent", `The server answered ${response.status}: ${said}`);
  showScore(row, file, result);
}

function showScore(row, file, result) {
  const name = element("hasPages" in list.dataset ? "a" : "span", "", result.episode_id);
  name.href = `./episode?${new URLSearchParams({ id: result.episode_id })}`;
  const bounds = new Set([result.score_min, result.score_max].map((score) => score?.toFixed(2)));
  show(row, file, result.withdrawn ? "withdrawn" : result.status, name, [...bounds].join(" to "));
}

async function refreshLists() {
  const response = await fetch(here + location.search).catch(() => null);
  const page = response?.ok && new DOMParser().parseFromString(await response.text(), "text/html");
  if (page) document.querySelector("#own").replaceWith(page.querySelector("#own"));
}

function finishOne() {
  unfinished -= 1;
  if (!unfinished) refreshLists();
}

function accept(files) {
  for (const file of files) {
    const row = list.appendChild(element("p", "finding row", ""));
    show(row, file, "waiting");
    unfinished += 1;
    queue = queue.then(() => send(file, row)).finally(finishOne);
  }
}

addEventListener("beforeunload", (event) => unfinished && event.preventDefault());
drop.addEventListener("change", (event) => {
  accept([...event.target.files]);
  // Otherwise choosing the same file again would be no change.
  event.target.value = "";
});
drop.addEventListener("dragleave", () => drop.classList.remove("over"));
drop.addEventListener("dragover", (event) => {
  event.preventDefault();
  drop.classList.add("over");
});
drop.addEventListener("drop", (event) => {
  event.preventDefault();
  drop.classList.remove("over");
  accept([...event.dataTransfer.files]);
});
