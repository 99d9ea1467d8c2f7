// JupyterLab-MyST shows the role glue:text as a bare span that holds the key. Put the number there.
(function (numbers, unsupported) {
  const notebook = document.currentScript?.closest(".jp-Notebook");
  if (!notebook) return;
  // Claims that hold have nothing to list, and should not leave a gap.
  if (!Object.values(numbers).some(Boolean))
    document.currentScript.closest(".jp-OutputArea-child").style.display = "none";
  const first = !notebook.quoted;
  notebook.quoted = new Map([...(notebook.quoted ?? []), ...Object.entries(numbers)]);

  function fill() {
    for (const span of notebook.querySelectorAll(".myst :not(span, code) > span:not([class])")) {
      const text = span.firstChild;
      if (span.childNodes.length !== 1 || text.nodeType !== Node.TEXT_NODE) continue;
      const key = text.data === span.dataset.shown ? span.dataset.key : text.data;
      if (!notebook.quoted.has(key)) continue;
      span.dataset.key = key;
      span.dataset.shown = text.data = notebook.quoted.get(key);
      const marked = text.data === unsupported;
      span.style.cssText = marked ? "background: #b3261e; color: white; font-weight: bold" : "";
    }
  }
  fill();
  // Cells are rendered again when they are run, edited or scrolled into view.
  if (first) new MutationObserver(fill).observe(notebook, { childList: true, subtree: true });
})
