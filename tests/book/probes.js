// Functions that list what a reader would find wrong with the open page.
(() => {
  const within = (root) =>
    [...root.querySelectorAll("*")].flatMap((e) => (e.shadowRoot ? [e, ...within(e.shadowRoot)] : [e]));
  const article = () => document.querySelector("article") ?? document.body;
  const shown = (element) => element.checkVisibility() && element.getBoundingClientRect().height > 0;
  const name = (element) => `<${element.localName} ${element.className}> ${element.textContent.slice(0, 50)}`;
  const parent = (element) => element.parentElement ?? element.getRootNode().host;
  // The inside of a formula is thousands of elements, all in the colour of the text.
  const parts = () =>
    [...article().querySelectorAll(":not(mjx-container *, svg *)")].flatMap((e) =>
      e.shadowRoot ? [e, ...within(e.shadowRoot)] : [e],
    );
  const overflows = (element) =>
    element.clientWidth > 1 &&
    getComputedStyle(element).overflowX !== "visible" &&
    element.scrollWidth > element.clientWidth + 3;

  const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
  function luminance(colour) {
    const linear = (v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
    const [r, g, b] = channels(colour).map((v) => linear(v / 255));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  }
  function ground(element) {
    const colour = getComputedStyle(element).backgroundColor;
    if ((channels(colour)[3] ?? 1) > 0.5) return luminance(colour);
    return parent(element) ? ground(parent(element)) : 1;
  }

  function illegible() {
    return parts().flatMap((element) => {
      const native = element.matches("input, select");
      const written = [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
      if (!(native || written) || !shown(element)) return [];
      const style = getComputedStyle(element);
      if (native && style.colorScheme.includes("dark") !== ground(parent(element)) < 0.2)
        return [`control of the other scheme: ${name(element)}`];
      const [low, high] = [luminance(style.color), ground(element)].sort((a, b) => a - b);
      return (high + 0.05) / (low + 0.05) < 3 ? [`faint: ${name(element)}`] : [];
    });
  }

  function cutOnScreen() {
    const boxes = parts().filter((e) => e.getRootNode() === document && overflows(e) && shown(e));
    const hints = [...article().querySelectorAll(".scroll-hint")].filter(shown);
    const isBelow = (box) => (hint) => {
      const gap = hint.getBoundingClientRect().top - box.getBoundingClientRect().bottom;
      return gap > -5 && gap < 60;
    };
    const scrolls = (box) => getComputedStyle(box).overflowX === "auto" && box.tabIndex === 0;
    const cut = boxes.filter((box) => !(scrolls(box) && hints.some(isBelow(box))));
    const idle = hints.filter((hint) => !boxes.some((box) => isBelow(box)(hint)));
    return [...cut.map((e) => `cut: ${name(e)}`), ...idle.map((e) => `idle hint: ${name(parent(e))}`)];
  }

  function idleTabStops() {
    const stops = [...article().querySelectorAll("[tabindex='0']")];
    return stops.filter((e) => shown(e) && !overflows(e)).map((e) => `tab stop: ${name(e)}`);
  }

  function unfitForPaper() {
    const edge = document.documentElement.clientWidth + 1;
    const content = "p, pre, img, table, .interactive";
    return parts().flatMap((e) => {
      if (e.matches("summary, button:not(.bk-active), input, [role=slider], a.csv, .scroll-hint"))
        return shown(e) ? [`dead control: ${name(e)}`] : [];
      if (e.matches(".toggle-hidden")) return [`folded: ${name(e)}`];
      // bokeh keeps an empty box for each thing that it draws on its canvas.
      if (!shown(e) || e.matches(".bk-CartesianFrame, .bk-GlyphRenderer")) return [];
      if (e.matches("div.cell") && ![...e.querySelectorAll(content)].some(shown)) return [`empty: ${name(e)}`];
      const { right, height } = (e.querySelector(":scope > mjx-math") ?? e).getBoundingClientRect();
      if (overflows(e) || right > edge) return [`cut: ${name(e)}`];
      // A page is about 1,000 px high. What cannot break leaves up to its own height empty.
      const whole = getComputedStyle(e).breakInside === "avoid";
      return whole && height > 650 ? [`gap: ${name(e)}`] : [];
    });
  }

  function focused() {
    let element = document.activeElement;
    while (element.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
    const { outlineStyle, outlineWidth } = getComputedStyle(element);
    const { top, bottom } = element.getBoundingClientRect();
    return {
      figure: document.activeElement.closest(".interactive")?.closest("figure").id ?? null,
      visible: outlineStyle !== "none" && parseFloat(outlineWidth) >= 2 && top >= 0 && bottom <= innerHeight,
    };
  }

  window.probes = { illegible, cutOnScreen, idleTabStops, unfitForPaper, focused };
})();
