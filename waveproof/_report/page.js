"use strict";
// Each element of the two panes lists, in data-lines, the lines of IR that it stands for.
for (const section of document.querySelectorAll("section")) {
  const rows = [...section.querySelectorAll(".code > [data-lines]")];
  const plot = section.querySelector(".pressure");
  if (!plot) continue;
  const cursor = plot.querySelector(".cursor");
  const left = Number(plot.dataset.left), width = Number(plot.dataset.right) - left;
  const linesOf = (element) => element.dataset.lines.split(" ").filter(Boolean);

  const byLine = new Map();
  for (const element of section.querySelectorAll("[data-lines]")) {
    for (const line of linesOf(element)) {
      if (!byLine.has(line)) byLine.set(line, []);
      byLine.get(line).push(element);
    }
  }

  function reveal(element) {
    const pane = element.parentElement, top = element.offsetTop - pane.scrollTop;
    if (top < 0 || top + element.offsetHeight > pane.clientHeight) {
      pane.scrollTop = element.offsetTop - pane.clientHeight / 3;
    }
  }

  let lit = [];
  function light(chosen, stillPane) {
    for (const element of lit) element.classList.remove("lit");
    lit = [chosen, ...linesOf(chosen).flatMap((line) => byLine.get(line))];
    for (const element of lit) element.classList.add("lit");
    for (const pane of section.querySelectorAll(".ir, .code")) {
      const first = lit.find((element) => element.parentElement === pane);
      if (first && pane !== stillPane) reveal(first);
    }
    const position = rows.indexOf(lit.find((element) => element.matches(".code > *")));
    cursor.setAttribute("visibility", position < 0 ? "hidden" : "visible");
    cursor.setAttribute("transform", `translate(${left + (width * (position + 0.5)) / rows.length})`);
  }

  section.addEventListener("mouseover", (event) => {
    const element = event.target.closest("[data-lines]");
    if (element) light(element, element.parentElement);
  });
  plot.addEventListener("mousemove", (event) => {
    const { x } = new DOMPoint(event.clientX, 0).matrixTransform(plot.getScreenCTM().inverse());
    const row = rows[Math.floor(((x - left) / width) * rows.length)];
    if (row) light(row, null);
  });

  const fault = section.querySelector(".code > .refuted");
  if (fault) reveal(fault);
}
