// What the page restores after a reload. Chromium gives all local files one storage, so a key includes the path.
const getStorageKey = (name) => `retina-vessels:${name}:${location.pathname}`;

function readStorage(name) {
  try {
    return JSON.parse(localStorage.getItem(getStorageKey(name)));
  } catch {
    return null;
  }
}

function writeStorage(name, value) {
  try {
    localStorage.setItem(getStorageKey(name), JSON.stringify(value));
  } catch {
    getElement("storage-warning").hidden = false;
  }
}

const DEFAULT_LISTING = { sortBy: "status", direction: 1, statuses: [], decisions: [], query: "", range: null };
const state = {
  ...DEFAULT_LISTING,
  columns: null, // the defaults
  selectedId: null,
  hiddenLayers: [],
  showLayers: true,
  isRedFree: false,
  isEnlarged: false,
  view: { zoom: 1, x: 0.5, y: 0.5 }, // the point at the viewer's centre, as fractions of the image's size
  ...readStorage("state"),
};

function updateState(changes) {
  writeStorage("state", Object.assign(state, changes));
}

function toggleItem(items, item) {
  return items.includes(item) ? items.filter((other) => other !== item) : [...items, item];
}
