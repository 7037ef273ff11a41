"""Reading a page in a browser."""

# The lowest contrast, by WCAG's formula, of any visible text against the colours behind it.
LOWEST_CONTRAST = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const rgba = (colour) => { pen.clearRect(0, 0, 1, 1); pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1);
                             return [...pen.getImageData(0, 0, 1, 1).data]; };
  const light = (colour) => rgba(colour).slice(0, 3).map((v) => v / 255)
    .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4))
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = (e) => e.matches("text") ? getComputedStyle(e.parentNode.querySelector("rect")).fill
    : rgba(getComputedStyle(e).backgroundColor)[3] ? getComputedStyle(e).backgroundColor : behind(e.parentElement);
  const texts = [...document.body.querySelectorAll("*")]
    .filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim()));
  return Math.min(...texts.map((e) => {
    const ratio = light(getComputedStyle(e)[e.matches("text") ? "fill" : "color"]) / light(behind(e));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


def inspected(page):
    return page.locator("#inspector .panel:visible")


def labels(locator):
    return [element.get_attribute("aria-label").split(",")[0] for element in locator.all()]


def is_uncovered(locator):
    """Whether a click at its centre would reach it."""
    return locator.evaluate(
        """(element) => { const { x, y, width, height } = element.getBoundingClientRect();
                          return element.contains(document.elementFromPoint(x + width / 2, y + height / 2)); }"""
    )
