// Keeps a page up to date without moving what a person is about to press, or losing what they have typed.
"use strict";
{
  const POLL_MS = 1500;
  const bar = document.querySelector("nav.site");
  const news = document.getElementById("news");
  let busy = false;

  const tell = (words) => Object.assign(news, { textContent: words, hidden: !words });

  function showTimes() {
    const words = new Intl.RelativeTimeFormat("en", { numeric: "always" });
    for (const time of document.querySelectorAll("time[datetime]")) {
      const seconds = (new Date(time.dateTime) - Date.now()) / 1000;
      const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
      const [unit, size] = units.find(([, size]) => Math.abs(seconds) >= 2 * size) ?? units[2];
      const count = Math.trunc(seconds / size);
      time.textContent = count ? words.format(count, unit) : seconds > 5 ? "within a minute" : "just now";
      time.title = new Date(time.dateTime).toLocaleString();
    }
  }

  // A card that no longer waits keeps its place, or the next one's buttons would slide under the finger.
  function mergeCards(cards, fresh) {
    for (const card of cards.querySelectorAll(":scope > :not(.over)")) {
      if (fresh.getElementById(card.id)) continue;
      card.classList.add("over");
      card.querySelector(".decide").inert = true;
      Object.assign(card.querySelector(".pill"), { textContent: "Over" }).dataset.tone = "plain";
    }
    cards.append(...[...fresh.getElementById("cards").children].filter(({ id }) => !document.getElementById(id)));
  }

  async function update() {
    const rest = document.getElementById("rest");
    if (!rest) return busy ? tell("This run has changed. Reload the page to see how.") : location.reload();
    const fresh = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
    const cards = document.getElementById("cards");
    const focused = rest.contains(document.activeElement) && document.activeElement.href;
    if (cards) mergeCards(cards, fresh);
    rest.replaceChildren(...fresh.getElementById("rest").children);
    [...rest.querySelectorAll("a")].find(({ href }) => href === focused)?.focus({ preventScroll: true });
    document.title = fresh.title;
    bar.dataset.version = fresh.querySelector("nav.site").dataset.version;
    showTimes();
  }

  async function poll() {
    try {
      if (document.hidden) return;
      const answer = await fetch(location.href, { method: "HEAD" });
      tell(answer.ok ? "" : answer.status === 401 ? "You are signed out. Reload the page." : "This page is out of date.");
      if (answer.ok && answer.headers.get("ETag").replace("W/", "") !== bar.dataset.version) await update();
    } catch {
      tell("The server does not answer. This page may be out of date.");
    } finally {
      setTimeout(poll, POLL_MS);
    }
  }

  document.addEventListener("input", ({ target }) => (busy ||= Boolean(target.form)));
  document.addEventListener("submit", (event) => {
    if (event.target.dataset.sent) event.preventDefault(); // A second tap would only be told that it came too late.
    event.target.dataset.sent = busy = true;
  });
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
  showTimes();
  setInterval(showTimes, 20000);
  if (bar.dataset.version) setTimeout(poll, POLL_MS);
}
