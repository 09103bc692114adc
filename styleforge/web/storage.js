// The visitor's own styles, one key each, so that two open pages cannot overwrite each other's.

const PREFIX = "styleforge/style/";

window.styleforge = {
  /** Each style file in base64, by name. */
  storedStyles: () => Object.fromEntries(
    Object.keys(localStorage)
      .filter((key) => key.startsWith(PREFIX))
      .sort()
      .map((key) => [key.slice(PREFIX.length), localStorage.getItem(key)]),
  ),

  /** The same, with null for a style to forget. */
  storeStyles(changes) {
    for (const [name, file] of Object.entries(changes ?? {})) {
      if (file) localStorage.setItem(PREFIX + name, file);
      else localStorage.removeItem(PREFIX + name);
    }
  },
};
