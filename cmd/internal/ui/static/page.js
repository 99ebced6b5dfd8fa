// What all pages share. Each of them can be read without it.
"use strict";

// A page stays on the screen until the next one has been read, so it says that it waits.
{
  const loading = document.querySelector(".loading");
  const hide = () => (loading.hidden = true);
  addEventListener("beforeunload", () => (loading.hidden = false));
  addEventListener("pageshow", hide);
  addEventListener("keydown", (event) => event.key === "Escape" && hide());
}

// A search field hides the rows of its table that lack one of its words. It keeps them in the address, as q.
for (const field of document.querySelectorAll("[data-filters]")) {
  const id = field.dataset.filters;
  const rows = [...document.getElementById(id).tBodies[0].rows];
  const filter = () => {
    const words = field.value.toLowerCase().split(" ");
    for (const row of rows) {
      const text = row.textContent.toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
    document.getElementById(`${id}-none`).hidden = !field.value || rows.some((row) => !row.hidden);
  };
  field.value = new URLSearchParams(location.search).get("q") ?? "";
  filter();

  field.addEventListener("input", () => {
    filter();
    const address = new URL(location);
    address.searchParams.delete("q");
    if (field.value) address.searchParams.set("q", field.value);
    history.replaceState(null, "", address);
  });
  field.addEventListener("keydown", (event) => {
    if (event.key === "Enter") rows.find((row) => !row.hidden)?.querySelector("a").click();
  });
  addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== field) {
      event.preventDefault();
      field.focus();
    }
  });
}

// The chosen version of a row may lie far down its list.
for (const row of document.querySelectorAll(".long tr[aria-current]")) {
  const list = row.closest(".long");
  list.scrollTop = row.offsetTop - list.clientHeight / 2;
}
