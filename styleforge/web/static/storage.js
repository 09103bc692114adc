// Keeps the visitor's own styles in localStorage. Each has its own key, so that two open pages
// cannot overwrite each other's styles.

const PREFIX = "styleforge/style/";

window.styleforge = {
  ...window.styleforge,
  /** Returns each style file in base64, by key. */
  storedStyles: () => Object.fromEntries(
    Object.keys(localStorage)
      .filter((key) => key.startsWith(PREFIX))
      .map((key) => [key.slice(PREFIX.length), localStorage.getItem(key)]),
  ),

  /** Stores base64 style files by key. A null removes that key's style. */
  storeStyles(changes) {
    for (const [key, file] of Object.entries(changes ?? {})) {
      if (file) localStorage.setItem(PREFIX + key, file);
      else localStorage.removeItem(PREFIX + key);
    }
  },
};
