// The map on the screen. Leaflet moves it, in the run's own metres, and painting.js fills its tiles.
import { factorFor, painterOf } from "./painting.js";
import { extent, grid, run } from "./run.js";

const TILE = 256;
/** Pixels to the finest square: at the most, and after going to a place. */
const LARGEST_SQUARE = 64, CLOSE_SQUARE = 4;

export class ScreenMap {
  #map;
  #tiles;
  #wholeScale;

  /** `on` has the handlers `pick(place, event)`, `move(view)`, `rest()` and `error(error)`. */
  constructor(element, shown, on) {
    const { west, east, south, north } = extent, bounds = boundsOf(extent);
    // Zoom 0 fits the whole area and zooms are whole, so that the browser never resamples a tile.
    const fit = 0.98 * Math.min((element.clientWidth || TILE) / (east - west), (element.clientHeight || TILE) / (north - south));
    this.#wholeScale = 1 / fit;
    const transformation = new L.Transformation(fit, -fit * west, -fit, fit * north);
    const zooms = { minZoom: -1, maxZoom: Math.max(this.#zoomFor(LARGEST_SQUARE), 1) };
    const map = this.#map = L.map(element, {
      ...zooms,
      crs: L.extend({}, L.CRS.Simple, { transformation }),
      // One finger scrolls the page, and two move the map.
      dragging: !matchMedia("(pointer: coarse)").matches,
      keyboardPanDelta: 24,
      attributionControl: false,
      zoomControl: false,
      zoomAnimation: false,
      fadeAnimation: false,
    });
    this.#tiles = L.gridLayer({ ...zooms, bounds, tileSize: TILE });
    this.#tiles.createTile = ({ x, y, z }, done) => {
      const canvas = document.createElement("canvas"), view = this.#viewAt(L.point(x, y).multiplyBy(TILE), L.point(TILE, TILE), z);
      painterOf(view, shown, Math.min(Math.max(devicePixelRatio, 1), 2))
        .then((paint) => paint(canvas))
        .catch((error) => { canvas.classList.add("unread"); on.error(error); })
        .then(() => done(null, canvas));
      return canvas;
    };

    map.on("move resize", () => {
      if (map.getSize().x) on.move(this.#viewAt(map.getPixelBounds().min, map.getSize(), map.getZoom()));
    });
    map.on("moveend", () => {
      const { lng, lat } = map.getCenter();
      const kept = L.latLng(Math.min(Math.max(lat, south), north), Math.min(Math.max(lng, west), east));
      if (map.project(kept).distanceTo(map.project([lat, lng])) > 2) map.panTo(kept, { animate: false });
      else on.rest();
    });
    map.on("click", ({ latlng, originalEvent }) => on.pick({ x: latlng.lng, y: latlng.lat }, originalEvent));
    element.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      on.pick({ x: map.getCenter().lng, y: map.getCenter().lat });
    });
    // :focus-visible would also match after a click, since Leaflet sets the focus itself.
    for (const type of ["keydown", "keyup", "pointerdown", "blur"]) {
      element.addEventListener(type, (event) => {
        if (!["Control", "Meta"].includes(event.key)) element.classList.toggle("by-keyboard", type.startsWith("key"));
      });
    }
    // The wheel scrolls the page unless Ctrl is down, and taking the focus must not scroll it.
    element.parentNode.addEventListener("wheel", (event) => event.ctrlKey || event.metaKey || event.stopPropagation(), true);
    element.focus = () => HTMLElement.prototype.focus.call(element, { preventScroll: true });
    this.showAll();
    this.#tiles.addTo(map);
  }

  repaint() {
    this.#tiles.redraw();
  }

  zoomBy(steps) {
    this.#map.setZoom(this.#map.getZoom() + steps);
  }

  showAll() {
    this.#map.fitBounds(boundsOf(extent), { animate: false });
  }

  showBox(box) {
    this.#map.fitBounds(boundsOf(box).pad(0.5), { maxZoom: Math.max(this.#zoomFor(2 * CLOSE_SQUARE), 0), animate: false });
  }

  showPlace({ x, y }) {
    this.#map.setView([y, x], Math.max(this.#zoomFor(CLOSE_SQUARE), this.#map.getZoom()), { animate: false });
  }

  #zoomFor(pixelsPerSquare) {
    return Math.round(Math.log2(pixelsPerSquare * this.#wholeScale / (grid.dx * run.factors[0])));
  }

  #viewAt(corner, size, zoom) {
    const metresPerPixel = this.#wholeScale / 2 ** zoom, { lng: west, lat: north } = this.#map.unproject(corner, zoom);
    return { west, north, width: size.x, height: size.y, metresPerPixel, factor: factorFor(metresPerPixel) };
  }
}

function boundsOf({ west, east, south, north }) {
  return L.latLngBounds([south, west], [north, east]);
}
