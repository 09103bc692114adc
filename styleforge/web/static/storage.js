// The visitor's own styles, one key each, so that two open pages cannot overwrite each other's.

const PREFIX = "styleforge/style/";

window.styleforge = {
  ...window.styleforge,
  /** Each style file in base64, by key. */
  storedStyles: () => Object.fromEntries(
    Object.keys(localStorage)
      .filter((key) => key.startsWith(PREFIX))
      .map((key) => [key.slice(PREFIX.length), localStorage.getItem(key)]),
  ),

  /** The same, with null for a style to forget. */
  storeStyles(changes) {
    for (const [key, file] of Object.entries(changes ?? {})) {
      if (file) localStorage.setItem(PREFIX + key, file);
      else localStorage.removeItem(PREFIX + key);
    }
  },
};
