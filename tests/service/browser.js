// What the expressions of a browser test may call. browser.sh loads it into each page.

const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector, within = document) =>
  [...within.querySelectorAll(selector)].map((each) => each.textContent).join("|");
const card = (label) => all("article").find((each) => texts("h2", each) === label);

// Exceptions that the page did not catch, and what its security policy stopped.
const mishaps = [];
for (const type of ["error", "unhandledrejection", "securitypolicyviolation"])
  addEventListener(type, (event) => mishaps.push(event));

function middleOf(selector) {
  const { x, y, width, height } = one(selector).getBoundingClientRect();
  return `${x + width / 2} ${y + height / 2}`;
}

// On screen, and not covered.
const inView = (selector) =>
  one(selector).contains(document.elementFromPoint(...middleOf(selector).split(" ")));

// No text is cut off in the first cards, and the page does not scroll sideways.
const fits = () =>
  document.documentElement.scrollWidth <= Math.round(visualViewport.width * visualViewport.scale) &&
  all("header, article, h2, .name, .about, figcaption, .links").slice(0, 100)
    .every((each) => each.scrollWidth <= each.clientWidth + 1);
