// The selected image and its layers, on canvases of the viewer's size.
const MAX_ZOOM = 32;
const stage = getElement("stage");
const canvases = ["background", "masks", "lines"].map(getElement);
let scene = null; // { image, shapes }
let requestCount = 0;

const toUrl = (path) => path.split("/").map((part) => encodeURIComponent(part.toWellFormed())).join("/");

// Resolves to the element, or to null if its file cannot be loaded.
function loadElement(element, source) {
  return new Promise((resolve) => Object.assign(element, { onload: () => resolve(element), onerror: () => resolve(null), src: source }));
}

async function loadShapes(row) {
  const [path, legacyPath] = [getValue("preview_layers", row), getValue("preview_vessels", row)];
  if (!path) {
    const image = await loadElement(new Image(), toUrl(legacyPath));
    return image && [{ layer: "vessels", image }];
  }
  const script = document.head.appendChild(createElement("script"));
  await loadElement(script, toUrl(path));
  script.remove();
  const addImage = async (shape) => ({ ...shape, image: shape.mask && (await loadElement(new Image(), `data:image/png;base64,${shape.mask}`)) });
  return script.content && Promise.all(script.content.map(addImage));
}

async function loadScene(row) {
  const request = ++requestCount;
  const path = getValue("preview", row);
  stage.ariaBusy = true;
  const [image, shapes] = path ? await Promise.all([loadElement(new Image(), toUrl(path)), loadShapes(row)]) : [];
  if (request !== requestCount) return; // another row was selected meanwhile
  scene = image ? { image, shapes: shapes ?? [] } : null;
  const missingNotice = "The preview is missing. Keep the directory previews beside report.html, or run the command again.";
  getElement("notice").textContent = path ? (image && shapes ? "" : missingNotice) : row === null ? "" : "This input failed, so it has no preview.";
  for (const input of stage.parentNode.querySelectorAll("input[name]")) input.parentNode.hidden = !shapes?.some(({ layer }) => layer === input.name);
  drawScene();
  stage.ariaBusy = false;
}

// The image's scale and top left corner in the viewer, in CSS pixels. An image that fits is centred.
function computeTransform() {
  const { width, height } = scene.image;
  const scale = state.view.zoom * Math.min(stage.clientWidth / width, stage.clientHeight / height);
  const computeOffset = (centre, size, limit) => (size <= limit ? (limit - size) / 2 : Math.min(0, Math.max(limit - size, limit / 2 - centre * size)));
  return { scale, left: computeOffset(state.view.x, scale * width, stage.clientWidth), top: computeOffset(state.view.y, scale * height, stage.clientHeight) };
}

function drawAnnotation(context, { colour, lines, labels }, scale) {
  context.beginPath();
  for (const line of lines) line.forEach(([x, y], index) => (index ? context.lineTo(x * scale, y * scale) : context.moveTo(x * scale, y * scale)));
  Object.assign(context, { strokeStyle: `rgb(${colour})`, fillStyle: `rgb(${colour})`, lineWidth: 1.25 }).stroke();
  Object.assign(context, { strokeStyle: "#000", lineWidth: 3, lineJoin: "round", font: "11px system-ui, sans-serif", textBaseline: "top" });
  for (const [x, y, text] of state.view.zoom > 1 ? labels : []) {
    context.strokeText(text, x * scale + 3, y * scale + 3);
    context.fillText(text, x * scale + 3, y * scale + 3);
  }
}

function drawScene() {
  const size = { width: stage.clientWidth * devicePixelRatio, height: stage.clientHeight * devicePixelRatio };
  const contexts = canvases.map((canvas) => Object.assign(canvas, size).getContext("2d")); // setting the size clears it
  if (!scene) return;
  const { scale, left, top } = computeTransform();
  for (const context of contexts) {
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(left, top);
    context.imageSmoothingQuality = "medium";
  }
  const [background, masks, lines] = contexts;
  const box = [0, 0, scale * scene.image.width, scale * scene.image.height];
  background.drawImage(scene.image, ...box);
  for (const shape of scene.shapes) {
    if (!state.showLayers || state.hiddenLayers.includes(shape.layer)) continue;
    if (shape.image) masks.drawImage(shape.image, ...box);
    if (shape.lines) drawAnnotation(lines, shape, scale);
  }
}

function updateViewer(changes) {
  updateState(changes);
  getElement("show-layers").checked = state.showLayers;
  getElement("red-free").checked = state.isRedFree;
  getElement("enlarge").ariaPressed = state.isEnlarged;
  getElement("background").classList.toggle("red-free", state.isRedFree);
  getElement("background").classList.toggle("dimmed", state.showLayers);
  document.body.classList.toggle("enlarged", state.isEnlarged);
  drawScene();
}

// Zooms about the viewer's point (anchorX, anchorY), and then moves the image by (right, down).
function moveView(factor, anchorX = stage.clientWidth / 2, anchorY = stage.clientHeight / 2, right = 0, down = 0) {
  if (!scene) return;
  const { scale, left, top } = computeTransform();
  const zoom = Math.min(MAX_ZOOM, Math.max(1, state.view.zoom * factor));
  const newScale = (scale * zoom) / state.view.zoom;
  const x = ((anchorX - left) / scale + (stage.clientWidth / 2 - anchorX - right) / newScale) / scene.image.width;
  const y = ((anchorY - top) / scale + (stage.clientHeight / 2 - anchorY - down) / newScale) / scene.image.height;
  updateViewer({ view: { zoom, x, y } });
}

function showImage(row) {
  getElement("name").textContent = getValue("file", row) ?? "No image matches";
  Object.assign(getElement("message"), { textContent: getMessage(row), className: getValue("status", row) });
  const maskPath = getValue("mask", row);
  Object.assign(getElement("mask"), { hidden: !maskPath, href: toUrl(maskPath ?? "") });
  loadScene(row);
}

data.layers.forEach(([name, title], index) => {
  const onchange = () => updateViewer({ hiddenLayers: toggleItem(state.hiddenLayers, name) });
  const key = (index + 1) % 10;
  const label = getElement("layers").appendChild(createElement("label"));
  label.append(createElement("input", "", { type: "checkbox", id: `layer-${key}`, name, checked: !state.hiddenLayers.includes(name), onchange }), ` ${title} `, createElement("kbd", key));
});
getElement("masks").style.opacity = data.maskOpacity;
getElement("show-layers").onchange = () => updateViewer({ showLayers: !state.showLayers });
getElement("red-free").onchange = () => updateViewer({ isRedFree: !state.isRedFree });
getElement("enlarge").onclick = () => updateViewer({ isEnlarged: !state.isEnlarged });
getElement("zoom-in").onclick = () => moveView(2);
getElement("zoom-out").onclick = () => moveView(0.5);
getElement("zoom-fit").onclick = () => moveView(0);
Object.assign(getElement("lines"), {
  onwheel: (event) => {
    event.preventDefault();
    moveView(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY);
  },
  ondblclick: (event) => moveView(2, event.offsetX, event.offsetY),
  onpointerdown: (event) => event.target.setPointerCapture(event.pointerId),
  onpointermove: (event) => event.buttons && moveView(1, 0, 0, event.movementX, event.movementY),
});
new ResizeObserver(drawScene).observe(stage);
