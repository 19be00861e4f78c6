// Shows the chosen step. A page that stands alone holds every panel, and the server gives the others one by one.
(() => {
  const viewer = document.querySelector("#steps");
  if (!viewer) return;
  const strip = viewer.querySelector(".strip");
  const panels = viewer.querySelector("#panels");
  let shown = Number(viewer.dataset.shown);

  async function fetchPanel(step) {
    const response = await fetch(`./step?${new URLSearchParams({ id: viewer.dataset.episode, step })}`);
    const panel = new DOMParser().parseFromString(await response.text(), "text/html").querySelector(".step");
    if (panel && !document.getElementById(panel.id)) panels.append(panel);
  }

  async function show(step) {
    const frame = strip.children[step - 1];
    if (!frame) return;
    shown = step;
    strip.querySelector("[aria-current]")?.removeAttribute("aria-current");
    frame.setAttribute("aria-current", "step");
    strip.scrollLeft = frame.offsetLeft - strip.offsetLeft - (strip.clientWidth - frame.clientWidth) / 2;
    if (!document.getElementById(`panel-${step}`)) await fetchPanel(step);
    for (const panel of panels.children) panel.hidden = panel.id !== `panel-${shown}`;
  }

  function choose(step) {
    if (strip.children[step - 1]) history.replaceState(null, "", `#step-${step}`);
    show(step);
  }

  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-step]");
    if (!link) return;
    event.preventDefault();
    choose(Number(link.dataset.step));
    viewer.scrollIntoView({ block: "nearest" });
  });

  document.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!move || event.altKey || event.metaKey || event.target.closest("input, textarea, select")) return;
    event.preventDefault();
    choose(shown + move);
  });

  show(Number(location.hash.match(/^#step-(\d+)$/)?.[1] ?? shown));
})();
