// Tooltips from the marks' own labels; a click on a step asks for its transcripts.
(() => {
  const tooltip = Object.assign(document.createElement("div"), { className: "tooltip", hidden: true });
  document.body.append(tooltip);
  const labelAt = (event) => event.target.closest(".panel path[aria-label]")?.getAttribute("aria-label");

  document.addEventListener("pointermove", (event) => {
    const label = labelAt(event);
    tooltip.hidden = !label;
    if (!label) return;
    tooltip.textContent = label;
    tooltip.style.left = "0";
    const { width, height } = tooltip.getBoundingClientRect();
    const room = document.documentElement.clientWidth - width - 8;
    tooltip.style.left = `${Math.max(8, Math.min(event.clientX + 14, room))}px`;
    tooltip.style.top = `${Math.max(8, event.clientY - height - 12)}px`;
  });
  document.addEventListener("scroll", () => (tooltip.hidden = true));

  // A tap only shows the tooltip, since a finger can't hover.
  document.addEventListener("click", (event) => {
    const step = labelAt(event)?.match(/^Step (\d+)/)?.[1];
    const split = event.target.closest(".panel")?.dataset.split;
    if (!step || !split || event.pointerType === "touch") return;
    const run = event.target.closest("[data-run]")?.dataset.run;
    document.dispatchEvent(new CustomEvent("show-transcripts", { detail: { run, split, step } }));
  });
})();
