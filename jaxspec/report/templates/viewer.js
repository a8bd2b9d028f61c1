const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const { wavelengths, block, profile } = data;
const bands = wavelengths.length;
const [height, width] = data.size.map((length) => Math.ceil(length / block));
const MASKS = { outside_gamut: [0, 255, 255], clipped: [255, 0, 255] };
const INKS = ["#d9480f", "#1971c2", "#2f9e44", "#9c36b5", "#e67700", "#0c8599"];

function unpack({ low, step, counts }) {
  const text = atob(counts);
  const values = new Float32Array(text.length / 2);
  for (let i = 0; i < values.length; i++) {
    values[i] = low + step * (text.charCodeAt(2 * i) + 256 * text.charCodeAt(2 * i + 1));
  }
  return values;
}

const values = unpack(data.values);
const layers = Object.fromEntries(Object.entries(data.layers).map(([name, one]) => [name, unpack(one)]));
const regions = [];
let pointed = null;
let anchor = null;

// The image

const encode = (v) => 255 * (v <= 0.0031308 ? 12.92 * v : 1.055 * v ** (1 / 2.4) - 0.055);

// Returns a function from a pixel's index to its sRGB, and the words under the image.
function painter() {
  if ($("mode").value === "band") {
    const band = $("band").valueAsNumber;
    return [(pixel) => Array(3).fill(encode(values[pixel * bands + band])), "Black is 0 and white is 1."];
  }
  if ($("mode").value === "uncertainty") {
    const top = layers.uncertainty.toSorted()[Math.floor(0.99 * width * height)];
    const paint = (pixel) => Array(3).fill((255 * layers.uncertainty[pixel]) / top);
    return [paint, `Black is 0 and white is ±${top.toPrecision(2)}.`];
  }
  const matrix = data.lights[$("light").selectedIndex][1][Number($("adapt").checked)];
  const paint = (pixel) => {
    let [r, g, b] = [0, 0, 0];
    for (let band = 0; band < bands; band++) {
      const value = values[pixel * bands + band];
      r += value * matrix[band][0];
      g += value * matrix[band][1];
      b += value * matrix[band][2];
    }
    return [encode(r), encode(g), encode(b)];
  };
  return [paint, ""];
}

function drawImage() {
  const bitmap = new ImageData(width, height);
  const [paint, legend] = painter();
  const masks = Object.keys(MASKS).filter((name) => $(name).checked);
  bitmap.data.fill(255);
  for (let pixel = 0; pixel < width * height; pixel++) {
    const mask = masks.findLast((name) => layers[name][pixel] > 0);
    bitmap.data.set(mask ? MASKS[mask] : paint(pixel), 4 * pixel);
  }
  $("image").getContext("2d").putImageData(bitmap, 0, 0);
  $("legend").textContent = legend;
  $("nm").textContent = `${+wavelengths[$("band").valueAsNumber].toFixed(1)} nm`;
}

// Regions and their spectra

function measure(from, to) {
  const [left, right] = [from.x, to.x].sort((a, b) => a - b);
  const [top, bottom] = [from.y, to.y].sort((a, b) => a - b);
  const count = (right - left + 1) * (bottom - top + 1);
  const mean = Array(bands).fill(0);
  const shares = Object.fromEntries(Object.keys(layers).map((name) => [name, 0]));
  for (let y = top; y <= bottom; y++) {
    for (let pixel = y * width + left; pixel <= y * width + right; pixel++) {
      for (let band = 0; band < bands; band++) mean[band] += values[pixel * bands + band] / count;
      for (const name in layers) shares[name] += (name in MASKS ? layers[name][pixel] > 0 : layers[name][pixel]) / count;
    }
  }
  // In the cube's own pixels.
  const [x, y] = [left * block, top * block];
  const box = [x, y, Math.min((right + 1) * block, data.size[1]) - x, Math.min((bottom + 1) * block, data.size[0]) - y];
  return { box, mean, shares, spread: profile.map((share) => share * (shares.uncertainty ?? 0)) };
}

function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  parent.append(element);
}

function drawPlot() {
  const plot = $("plot");
  const shown = regions.map((region, index) => [region, INKS[index % INKS.length]]);
  if (pointed) shown.push([pointed, "#1d2125"]);
  const ceiling = Math.max(1, ...shown.flatMap(([region]) => region.mean));
  const [first, last] = [wavelengths[0], wavelengths.at(-1)];
  const x = (nm) => 40 + (385 * (nm - first)) / (last - first || 1);
  const y = (value) => 270 - 260 * Math.min(1, Math.max(0, value / ceiling));
  const points = (curve) => curve.map((value, band) => `${x(wavelengths[band])},${y(value)}`);
  plot.replaceChildren();
  for (let tick = 0; tick <= 5; tick++) {
    const value = (tick * ceiling) / 5;
    add(plot, "path", { d: `M40 ${y(value)}H425`, stroke: "#dde1e5" });
    add(plot, "text", { x: 34, y: y(value) + 4, "text-anchor": "end" }, value.toFixed(1));
  }
  const step = 50 * Math.ceil((last - first) / 400 || 1);
  for (let nm = step * Math.ceil(first / step); nm <= last; nm += step) {
    add(plot, "text", { x: x(nm), y: 288, "text-anchor": "middle" }, nm);
  }
  add(plot, "path", { d: `M${x(wavelengths[$("band").valueAsNumber])} 10V270`, stroke: "#adb5bd" });
  for (const [{ mean, spread }, ink] of shown) {
    const edge = (sign) => points(mean.map((value, band) => value + sign * spread[band]));
    add(plot, "polygon", { points: [...edge(1), ...edge(-1).reverse()].join(" "), fill: ink, opacity: 0.15 });
    add(plot, "polyline", { points: points(mean).join(" "), stroke: ink });
  }
}

function describe({ box, mean, spread, shares }) {
  const band = $("band").valueAsNumber;
  const interval = layers.uncertainty ? ` ± ${spread[band].toFixed(3)}` : "";
  const flags = Object.keys(MASKS).filter((name) => shares[name] > 0);
  const warning = flags.map((name) => `; ${Math.ceil(100 * shares[name] - 1e-6)} % ${name.replace("_", " ")}`).join("");
  return `x ${box[0]}, y ${box[1]}, ${box[2]}x${box[3]}: ${mean[band].toFixed(3)}${interval} at ${$("nm").textContent}${warning}`;
}

function drawRegions() {
  $("stage").replaceChildren($("image"));
  $("regions").replaceChildren();
  [...regions, ...(anchor ? [pointed] : [])].forEach((region, index) => {
    const [left, top, across, down] = region.box.map((length, axis) => (100 * length) / data.size[1 - (axis % 2)]);
    const ink = `color: ${INKS[index % INKS.length]}`;
    add($("stage"), "div", { style: `${ink}; left: ${left}%; top: ${top}%; width: ${across}%; height: ${down}%` }, index + 1);
    add($("regions"), "li", { style: ink }, describe(region));
  });
  $("download").disabled = $("clear").disabled = !regions.length;
  drawPlot();
}

function download() {
  const names = Object.keys(layers);
  const rows = regions.map(({ box, mean, shares }, index) => {
    const numbers = [...names.map((name) => shares[name]), ...mean];
    return [`region ${index + 1}`, ...box, ...numbers.map((value) => value.toFixed(5))];
  });
  const lines = [["id", "x", "y", "width", "height", ...names, ...wavelengths], ...rows];
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines.map((line) => `${line}\n`), { type: "text/csv" }));
  link.download = "regions.csv";
  link.click();
}

// Events

function position(event) {
  const frame = $("image").getBoundingClientRect();
  const cell = (share, count) => Math.min(count - 1, Math.max(0, Math.floor(share * count)));
  return { x: cell((event.clientX - frame.left) / frame.width, width), y: cell((event.clientY - frame.top) / frame.height, height) };
}

function point(event) {
  pointed = measure(anchor ?? position(event), position(event));
  $("readout").textContent = describe(pointed);
  drawRegions();
}

$("stage").onpointermove = point;
$("stage").onpointerdown = (event) => {
  $("stage").setPointerCapture(event.pointerId);
  anchor = position(event);
  point(event);
};
$("stage").onpointerup = (event) => {
  if (anchor) regions.push(measure(anchor, position(event)));
  anchor = null;
  point(event);
};
$("controls").oninput = ({ target }) => {
  const mode = { band: "band", light: "colour", adapt: "colour" }[target.id];
  if (mode) $("mode").value = mode;
  drawImage();
  drawRegions();
};
$("download").onclick = download;
$("clear").onclick = () => {
  regions.length = 0;
  drawRegions();
};

Object.assign($("image"), { width, height });
$("stage").style.maxWidth = `${(82 * width) / height}vh`;
drawImage();
drawPlot();
document.body.dataset.ready = "";
