// Shows the chosen step. A page that stands alone holds every panel, and the server gives the others one by one.
(() => {
  const viewer = document.querySelector("#steps");
  if (!viewer) return;
  const strip = viewer.querySelector(".strip");
  const panels = viewer.querySelector("#panels");
  const fault = viewer.querySelector("#step-fault");
  let shown = Number(viewer.dataset.shown);

  // Gives the reason if it fails.
  async function fetchPanel(step) {
    try {
      const response = await fetch(`./step?${new URLSearchParams({ id: viewer.dataset.episode, step })}`);
      const panel = new DOMParser().parseFromString(await response.text(), "text/html").querySelector(".step");
      if (!panel) return `the server answered ${response.status}`;
      if (!document.getElementById(panel.id)) panels.append(panel);
    } catch {
      return "the server cannot be reached";
    }
  }

  async function show(step) {
    const frame = strip.children[step - 1];
    if (!frame) return;
    shown = step;
    strip.querySelector("[aria-current]")?.removeAttribute("aria-current");
    frame.setAttribute("aria-current", "step");
    strip.scrollLeft = frame.offsetLeft - strip.offsetLeft - (strip.clientWidth - frame.clientWidth) / 2;
    const failure = document.getElementById(`panel-${step}`) ? null : await fetchPanel(step);
    if (step !== shown) return;
    fault.hidden = !failure;
    fault.textContent = failure ? `Step ${step} did not load: ${failure}. Choose it again to retry.` : "";
    for (const panel of panels.children) panel.hidden = panel.id !== `panel-${shown}`;
  }

  function choose(step) {
    if (strip.children[step - 1]) history.replaceState(null, "", `#step-${step}`);
    show(step);
  }

  document.addEventListener("click", (event) => {
    if (event.target.closest(".enlarge")) viewer.classList.toggle("enlarged");
    const link = event.target.closest("a[data-step]");
    if (!link) return;
    event.preventDefault();
    choose(Number(link.dataset.step));
    viewer.scrollIntoView({ block: "nearest" });
  });

  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") viewer.classList.remove("enlarged");
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!move || event.altKey || event.metaKey || event.target.closest("input, textarea, select")) return;
    event.preventDefault();
    choose(shown + move);
  });

  show(Number(location.hash.match(/^#step-(\d+)$/)?.[1] ?? shown));
})();
