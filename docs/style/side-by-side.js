// Puts adjacent code blocks of different languages beside each other, under their names.
const NAMES = { rust: "Rust", python: "Python", r: "R" };

function language(block) {
    const code = block?.tagName === "PRE" ? block.querySelector("code") : null;
    if (code?.classList.contains("pomp")) return "pomp";
    return Object.entries(NAMES).find(([tag]) => code?.classList.contains(`language-${tag}`))?.[1];
}

for (const block of document.querySelectorAll("main > pre")) {
    const next = block.nextElementSibling;
    const [own, other] = [block, next].map(language);
    if (own) block.dataset.language = own;
    if (own && other && own !== other && block.parentElement.tagName === "MAIN") {
        const pair = document.createElement("div");
        pair.className = "pair";
        block.before(pair);
        pair.append(block, next);
    }
}
