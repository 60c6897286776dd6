// The viewer's half in the browser. It keeps what is in view, and asks explore.rs for one frame at a time.

const HEIGHT = 360; // the most pixels that the picture takes, downwards
const LEAST_SIDE = 120; // a thinner picture is stretched to this
const CELL = 2; // the pixels of a cell, when there are more elements than cells
const TOP = 18; // the margin for the columns' ticks
const MAX_RINGS = 16; // more NaNs than this are seen without help
const FONT = "11px Menlo, Consolas, monospace";

const clamp = (x, low, high) => Math.max(low, Math.min(high, x));

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The rows or the columns of the picture: an axis, and the stretch of it that is in view.
class Side {
  constructor(axis, shape, largest) {
    this.axis = axis;
    this.len = axis === null ? 1 : shape[axis];
    this.largest = largest; // the most pixels for an element
    this.start = 0; // in elements, with a fraction
  }

  // `zoom` is in pixels for an element. `room` is the most pixels for the side.
  resize(zoom, room) {
    this.scale = clamp(zoom, LEAST_SIDE / this.len, this.largest);
    this.size = Math.min(room, this.len * this.scale);
    this.moveTo(this.start);
  }

  moveTo(start) {
    this.start = clamp(start, 0, Math.max(0, this.len - this.size / this.scale));
  }

  at(pixel) {
    return clamp(Math.floor(this.start + pixel / this.scale), 0, this.len - 1);
  }

  pixel(position) {
    return (position - this.start) * this.scale;
  }

  // The first and last elements in view.
  ends() {
    const slack = 1e-6 + this.len * 1e-14; // for rounding
    return [Math.floor(this.start + slack), Math.ceil(this.start + this.size / this.scale - slack) - 1];
  }

  // The cells to ask for. They start at a multiple of their step, so that a pan keeps the same samples.
  run() {
    const step = Math.ceil(this.scale >= 1 ? 1 : CELL / this.scale);
    const first = Math.floor(this.at(0) / step);
    const count = Math.floor(this.at(this.size) / step) - first + 1;
    return { axis: this.axis, start: first * step, step, count };
  }

  // Round indices that are at least `spacing` pixels apart.
  ticks(spacing) {
    if (this.axis === null) return [];
    const least = Math.max(1, spacing / this.scale);
    const decade = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].find((factor) => factor * decade >= least) * decade;
    const ticks = [];
    for (let at = Math.max(0, Math.ceil((this.start - 0.5) / step)) * step; ; at += step) {
      if (at >= this.len || this.pixel(at + 0.5) > this.size) return ticks;
      ticks.push(at);
    }
  }
}

class Viewer {
  constructor(model, parent) {
    this.model = model;
    this.id = Math.random().toString(36).slice(2); // a model can have several views
    this.shape = model.get("shape");
    this.index = this.shape.map(() => 0);
    this.wanted = {}; // the next request
    this.sent = null; // the request that is not answered yet
    this.cellWidth = 76;
    this.build(parent);
    const long = [...this.shape.keys()].filter((axis) => this.shape[axis] > 1);
    this.setAxes(long.at(-2) ?? null, long.at(-1) ?? null);
    this.listen();
  }

  build(parent) {
    const button = (text, title, onclick) => element("button", { title, onclick }, text);
    const group = (...buttons) => element("span", { className: "tb-buttons" }, ...buttons);
    const row = (...children) => element("div", { className: "tb-row" }, ...children);
    this.head = element("div");
    this.axes = row();
    this.canvas = element("canvas", { tabIndex: 0 });
    this.nextNan = button("next NaN", "Jump to the next NaN", () => this.ask({ find: { nan: this.cursor ?? null } }));
    this.local = element("input", { type: "checkbox", onchange: () => this.update() });
    this.legend = [element("span"), element("span", { className: "tb-bar" }), element("span")];
    this.probe = element("div", { className: "tb-probe" });
    this.slice = element("input", { type: "text", className: "tb-slice", readOnly: true, ariaLabel: "slice" });
    this.note = element("div", { className: "tb-note" });
    const copy = () => {
      this.slice.select();
      document.execCommand("copy"); // unlike navigator.clipboard, it works without HTTPS
    };
    const tools = row(
      group(
        button("−", "Zoom out", () => this.zoomTo(this.zoom / 2)),
        button("+", "Zoom in", () => this.zoomTo(this.zoom * 2)),
        button("all", "Show the whole picture", () => this.zoomTo(0)),
        button("numbers", "Zoom in to the numbers", () => this.zoomTo(Infinity)),
      ),
      group(
        button("min", "Jump to the minimum", () => this.ask({ find: "min" })),
        button("max", "Jump to the maximum", () => this.ask({ find: "max" })),
        this.nextNan,
      ),
      element("label", {}, ...this.legend),
      element("label", { title: "Colours span only the values in view" }, this.local, "fit to view"),
    );
    const parts = [this.head, this.axes, tools, this.canvas, this.probe];
    parts.push(row(this.slice, button("copy", "Copy the slice", copy)), this.note);
    this.root = element("div", { className: "tensorbook-viewer tex2jax_ignore mathjax_ignore" }, ...parts);
    this.root.dataset.lmSuppressShortcuts = "true";
    parent.append(this.root);
  }

  // Draws the axes `rows` and `cols`, and gives each of the others a slider.
  setAxes(rows, cols) {
    this.rows = new Side(rows, this.shape, 28);
    this.cols = new Side(cols, this.shape, this.cellWidth);
    this.zoom = 0;
    this.frame = this.selection = null;
    const menu = (name, chosen, choose) => {
      const options = this.shape.map((len, axis) => new Option(`axis ${axis} (${len})`, axis, false, axis === chosen));
      const select = element("select", { name }, new Option("none", ""), ...options);
      select.onchange = () => choose(select.value === "" ? null : Number(select.value));
      return element("label", {}, name, select);
    };
    this.axes.replaceChildren(
      menu("rows", rows, (axis) => this.setAxes(axis, axis === cols ? rows : cols)),
      menu("columns", cols, (axis) => this.setAxes(axis === rows ? cols : rows, axis)),
    );
    this.sliders = [];
    this.shape.forEach((len, axis) => {
      if (axis === rows || axis === cols || len === 1) return;
      const oninput = ({ target }) => {
        if (target.value === "") return;
        this.index[axis] = clamp(Math.round(target.value), 0, len - 1);
        this.update();
      };
      const inputs = ["range", "number"].map((type) => element("input", { type, min: 0, max: len - 1, oninput }));
      this.sliders.push(...inputs.map((input) => [axis, input]));
      this.axes.append(element("label", {}, `axis ${axis}`, ...inputs));
    });
    this.update();
  }

  listen() {
    const canvas = this.canvas;
    const point = (event) => [event.offsetY - TOP, event.offsetX - this.left];
    const cell = ([y, x]) => [this.rows.at(y), this.cols.at(x)];
    let drag = null;
    canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      event.preventDefault(); // or the notebook would take Shift to select cells
      canvas.focus({ preventScroll: true });
      canvas.setPointerCapture(event.pointerId);
      drag = { from: point(event), starts: [this.rows.start, this.cols.start], selects: event.shiftKey };
    };
    canvas.onpointermove = (event) => {
      const [y, x] = point(event);
      if (!drag) return this.ask({ probe: this.indexOf(cell([y, x])) });
      drag.hasMoved ||= Math.hypot(y - drag.from[0], x - drag.from[1]) > 3;
      if (drag.selects) {
        this.selection = [cell(drag.from), cell([y, x])];
      } else {
        this.rows.moveTo(drag.starts[0] - (y - drag.from[0]) / this.rows.scale);
        this.cols.moveTo(drag.starts[1] - (x - drag.from[1]) / this.cols.scale);
      }
      this.update();
    };
    canvas.onpointerup = (event) => {
      if (drag && !drag.hasMoved) this.select(cell(point(event)));
      drag = null;
    };
    canvas.onpointercancel = () => (drag = null);
    canvas.ondblclick = (event) => this.zoomTo(this.showsNumbers() ? 0 : Infinity, point(event));
    canvas.onwheel = (event) => {
      // Until the picture is clicked, the wheel scrolls the notebook.
      if (!event.ctrlKey && canvas.getRootNode().activeElement !== canvas) return;
      event.preventDefault();
      this.zoomTo(this.zoom * 2 ** clamp(-event.deltaY / 150, -1, 1), point(event));
    };
    canvas.onkeydown = (event) => {
      const moves = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1], Escape: null };
      if (!(event.key in moves)) return;
      event.preventDefault();
      event.stopPropagation();
      if (moves[event.key]) return this.step(moves[event.key]);
      this.selection = null;
      this.update();
    };
    const receive = (answer, buffers) => answer.view === this.id && this.receive(answer, buffers);
    this.model.on("msg:custom", receive);
    const sizes = new ResizeObserver(() => this.root.clientWidth !== this.width && this.update());
    sizes.observe(this.root);
    this.close = () => {
      sizes.disconnect();
      this.model.off("msg:custom", receive);
    };
  }

  // The full index of the element in a row and a column.
  indexOf([row, col]) {
    return this.index.map((at, axis) => (axis === this.rows.axis ? row : axis === this.cols.axis ? col : at));
  }

  select(cell) {
    this.selection = [cell, cell];
    this.wanted.probe = this.cursor = this.indexOf(cell);
    this.update();
  }

  // Selects a neighbour of the selection, and keeps it in view.
  step(move) {
    const from = this.selection?.[1] ?? [this.rows.at(0), this.cols.at(0)];
    const cell = [this.rows, this.cols].map((side, which) => {
      const at = clamp(from[which] + move[which], 0, side.len - 1);
      side.moveTo(clamp(side.start, at + 1 - side.size / side.scale, at));
      return at;
    });
    this.select(cell);
  }

  jumpTo(index) {
    this.index = [...index];
    this.zoom = Infinity;
    this.layOut();
    const cell = [this.rows, this.cols].map((side) => {
      const at = index[side.axis] ?? 0;
      side.moveTo(at + 0.5 - side.size / side.scale / 2);
      return at;
    });
    this.select(cell);
  }

  // Keeps the element under `point` where it is.
  zoomTo(zoom, point = [this.rows.size / 2, this.cols.size / 2]) {
    const sides = [this.rows, this.cols];
    const fixed = sides.map((side, which) => side.start + point[which] / side.scale);
    this.zoom = zoom;
    this.layOut();
    sides.forEach((side, which) => side.moveTo(fixed[which] - point[which] / side.scale));
    this.update();
  }

  layOut() {
    // An output that is hidden, or far out of sight, has next to no width.
    if (this.root.clientWidth > LEAST_SIDE) this.width = this.root.clientWidth;
    this.left = this.rows.axis === null ? 1 : String(this.rows.len - 1).length * 7 + 8;
    const room = Math.max(LEAST_SIDE, (this.width ?? 560) - 28 - this.left);
    const whole = Math.min(HEIGHT / this.rows.len, room / this.cols.len);
    const wasWhole = this.zoom <= this.whole;
    this.whole = whole;
    this.zoom = wasWhole ? whole : Math.max(whole, Math.min(this.zoom, this.cellWidth));
    this.cols.largest = this.cellWidth;
    this.rows.resize(this.zoom, HEIGHT);
    this.cols.resize(this.zoom, room);
  }

  showsNumbers() {
    return this.rows.scale >= 14 && this.cols.scale >= 24;
  }

  // Draws the last frame where it now lies, and asks for the right one.
  update() {
    this.layOut();
    for (const [axis, input] of this.sliders) input.value = this.index[axis];
    const [rows, cols] = [this.rows.run(), this.cols.run()];
    const shown = { index: [...this.index], rows, cols, numbers: this.showsNumbers(), local_scale: this.local.checked };
    this.slice.value = this.sliceText();
    const sampled = `A cell shows one element of a ${rows.step}×${cols.step} block. `;
    this.note.textContent =
      (rows.step * cols.step > 1 ? sampled : "") + "Drag to pan, and Shift-drag to select. Click, then scroll to zoom.";
    this.draw();
    this.ask({ window: shown });
  }

  // The selection, or else what is in view.
  sliceText() {
    const terms = this.index.map(String);
    [this.rows, this.cols].forEach((side, which) => {
      if (side.axis === null) return;
      const [first, last] = this.selection?.map((cell) => cell[which]).sort((a, b) => a - b) ?? side.ends();
      const range = first === 0 && last === side.len - 1 ? ".." : `${first}..${last + 1}`;
      terms[side.axis] = first === last ? first : range;
    });
    return `s![${terms.join(", ")}]`;
  }

  // While one request is out, later ones merge, so that a slow kernel is never asked for a stale view.
  ask(request) {
    Object.assign(this.wanted, request);
    if (this.sent || Object.keys(this.wanted).length === 0) return;
    [this.sent, this.wanted] = [this.wanted, {}];
    this.model.send({ view: this.id, ...this.sent });
  }

  receive(answer, buffers) {
    const asked = this.sent.window;
    if (answer.frame && asked.rows.axis === this.rows.axis && asked.cols.axis === this.cols.axis) {
      this.takeFrame({ ...asked, ...answer.frame }, buffers[0]);
      this.head.innerHTML = answer.head;
      this.nextNan.disabled = !answer.has_nan;
      this.version = answer.version;
    }
    if (answer.probe || answer.error) this.probe.textContent = answer.probe ?? answer.error;
    if (answer.found) this.jumpTo(answer.found);
    if (!answer.error && answer.version !== this.version) this.update(); // the tensor was written
    this.root.classList.add("tensorbook-live");
    this.sent = null;
    this.ask({});
  }

  takeFrame(frame, buffer) {
    frame.levels = new Uint8Array(buffer.buffer, buffer.byteOffset, buffer.byteLength);
    const image = new ImageData(frame.cols.count, frame.rows.count);
    const colors = new Uint32Array(new Uint8Array(frame.palette.flatMap((rgb) => [...rgb, 255])).buffer);
    const pixels = new Uint32Array(image.data.buffer);
    frame.levels.forEach((level, cell) => (pixels[cell] = colors[level]));
    frame.image = element("canvas", { width: image.width, height: image.height });
    frame.image.getContext("2d").putImageData(image, 0, 0);
    this.frame = frame;

    const stops = frame.palette.slice(0, -3).map((rgb) => `rgb(${rgb})`); // the last are for NaN and Inf
    this.legend[1].style.background = `linear-gradient(90deg, ${stops})`;
    [this.legend[0].textContent, this.legend[2].textContent] = frame.ends;
    frame.widest = Math.max(0, ...(frame.numbers ?? []).map((text) => text.length)) * 6.7 + 4;
    if (frame.widest > this.cellWidth) {
      this.cellWidth = frame.widest;
      this.update();
    }
    this.draw();
  }

  draw() {
    const { canvas, rows, cols, left, frame } = this;
    const [width, height] = [Math.ceil(left + cols.size + 1), Math.ceil(TOP + rows.size + 1)];
    const density = window.devicePixelRatio;
    Object.assign(canvas, { width: width * density, height: height * density });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    const pen = canvas.getContext("2d");
    pen.scale(density, density);
    pen.translate(left, TOP);
    Object.assign(pen, { font: FONT, textBaseline: "middle", textAlign: "right", fillStyle: "#7b838e" });
    for (const row of rows.ticks(26)) pen.fillText(row, -5, rows.pixel(row + 0.5));
    pen.textAlign = "center";
    for (const col of cols.ticks(String(cols.len).length * 7 + 14)) {
      const half = pen.measureText(col).width / 2;
      pen.fillText(col, clamp(cols.pixel(col + 0.5), half - left, cols.size - half), -8);
    }
    pen.strokeStyle = "rgba(128, 128, 128, 0.4)";
    pen.strokeRect(-0.5, -0.5, cols.size + 1, rows.size + 1);
    pen.rect(0, 0, cols.size, rows.size);
    pen.clip();
    if (frame) this.drawFrame(pen, frame);
    if (this.selection) this.drawSelection(pen);
  }

  drawFrame(pen, frame) {
    const x = (col) => this.cols.pixel(frame.cols.start + col * frame.cols.step);
    const y = (row) => this.rows.pixel(frame.rows.start + row * frame.rows.step);
    const [cellWidth, cellHeight] = [x(1) - x(0), y(1) - y(0)];
    pen.imageSmoothingEnabled = false;
    pen.drawImage(frame.image, x(0), y(0), cellWidth * frame.cols.count, cellHeight * frame.rows.count);
    if (frame.numbers && this.showsNumbers() && frame.widest <= cellWidth) {
      frame.numbers.forEach((text, cell) => {
        const [r, g, b] = frame.palette[frame.levels[cell]];
        pen.fillStyle = 0.299 * r + 0.587 * g + 0.114 * b > 125 ? "#000" : "#fff";
        pen.fillText(text, x((cell % frame.cols.count) + 0.5), y(Math.floor(cell / frame.cols.count) + 0.5));
      });
    }
    if (frame.nans.length > MAX_RINGS || Math.min(cellWidth, cellHeight) > 8) return;
    Object.assign(pen, { strokeStyle: `rgb(${frame.palette.at(-3)})`, lineWidth: 2 });
    for (const [row, col] of frame.nans) {
      pen.beginPath();
      pen.arc(x(col + 0.5), y(row + 0.5), 7, 0, 2 * Math.PI);
      pen.stroke();
    }
  }

  drawSelection(pen) {
    const [[y, height], [x, width]] = [this.rows, this.cols].map((side, which) => {
      const [first, last] = this.selection.map((cell) => cell[which]).sort((a, b) => a - b);
      return [side.pixel(first), (last + 1 - first) * side.scale];
    });
    for (const [strokeStyle, lineWidth] of [["#fff", 4], ["#000", 2]]) {
      Object.assign(pen, { strokeStyle, lineWidth });
      pen.strokeRect(x, y, width, height);
    }
  }
}

export default {
  render({ model, el }) {
    return new Viewer(model, el).close;
  },
};
