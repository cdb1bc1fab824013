// Turns sketches into elements, changing only what differs, so that focus and selected text outlive a refresh.
// A string only ever becomes a text node or an attribute, never markup.

const svgNamespace = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Node, Sketch>} */
const drawn = new WeakMap();

/**
 * @param {string} tag With its classes, as `td.number`.
 * @param {Record<string, unknown>} props Attributes, handlers such as `onclick`, and a `key` for an item that may move.
 * @param {Content[]} children
 * @returns {Sketch}
 */
export function h(tag, props = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  return {
    tag: name,
    props: { ...props, class: [...classes, props.class].filter(Boolean).join(" ") || null },
    children,
  };
}

/**
 * @param {Content} content
 * @returns {(Sketch | string)[]}
 */
function flatten(content) {
  if (Array.isArray(content)) return content.flatMap(flatten);
  if (content === null || content === undefined || content === false || content === "") return [];
  return [typeof content === "number" ? String(content) : content];
}

/**
 * @param {Element} element
 * @param {Sketch} sketch
 */
function update(element, sketch) {
  const before = drawn.get(element)?.props ?? {};
  drawn.set(element, sketch);
  render(element, sketch.children);
  for (const name of Object.keys({ ...before, ...sketch.props })) {
    const value = sketch.props[name];
    if (name === "value" || name === "checked" || name.startsWith("on")) {
      if (Reflect.get(element, name) !== value) Reflect.set(element, name, value ?? null);
    } else if (name === "key" || value === before[name]) {
      continue;
    } else if (name === "style") {
      // The page's policy forbids the attribute.
      /** @type {HTMLElement} */ (element).style.cssText = String(value ?? "");
    } else if (value === null || value === undefined || (value === false && !name.startsWith("aria-"))) {
      element.removeAttribute(name);
    } else {
      element.setAttribute(name, String(value));
    }
  }
}

/** @param {Sketch | undefined} sketch Undefined for text. */
function identity(sketch) {
  return sketch ? `${sketch.tag} ${sketch.props.key ?? ""}` : "";
}

/**
 * @param {Element} parent
 * @param {Content} content
 */
export function render(parent, content) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) {
    const id = identity(drawn.get(node));
    if (!spare.get(id)?.push(node)) spare.set(id, [node]);
  }
  const nodes = flatten(content).map((item) => {
    if (typeof item === "string") {
      const text = spare.get("")?.shift() ?? document.createTextNode("");
      if (text.nodeValue !== item) text.nodeValue = item;
      return text;
    }
    const namespace = item.tag === "svg" ? svgNamespace : parent.namespaceURI;
    const element = spare.get(identity(item))?.shift() ?? document.createElementNS(namespace, item.tag);
    update(/** @type {Element} */ (element), item);
    return element;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

let drawPage = () => {};

/** @param {() => void} draw */
export function onRedraw(draw) {
  drawPage = draw;
}

export function redraw() {
  drawPage();
}

/**
 * A handler that changes what the page shows.
 * @param {(event: Event) => unknown} change
 */
export function redrawing(change) {
  return (/** @type {Event} */ event) => {
    change(event);
    redraw();
  };
}
