// What the tabs that show a whole building share: a map that keeps its orientation, and the choice of a robot.

import { h, reconcile, robotTitle } from "./elements.js";
import { absolute, drawMap } from "./map.js";

const UPRIGHT = [0, 0, Math.PI / 2]; // x to the right and y up, as RViz shows a map

// `click` is given a point in the scene's own frame.
export function drawBuilding(scene, click, options) {
  const point = click && (({ position }) => click(absolute(UPRIGHT, position)));
  return drawMap({ ...scene, pose: UPRIGHT }, { ...options, point, whole: true, body: scene.located && scene.pose });
}

// A field that shows only where there is a choice. It gains `offer`, which takes the robots, and `chosen`.
export function robotField(change) {
  const select = h("select", { change });
  const field = h("label", { class: "field" }, "Robot", select);
  field.chosen = () => select.value;
  field.offer = (robots) => {
    reconcile(select, robots.map(({ name }) => name), String, (name) => h("option", { value: name }, name === "/" ? robotTitle(name) : name));
    field.hidden = robots.length < 2;
  };
  return field;
}
