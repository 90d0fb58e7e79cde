// Places the labels of graph.py for the current size and zoom. A label that fits nowhere is left to the tooltip.

const NODE_RADIUS = 5; // all lengths are in pixels
const NODE_CLEARANCE = 9; // to other nodes, so that a label is nearest to its own
const LABEL_HEIGHT = 14;
const LABEL_PADDING = 3;
const DIRECTIONS = [[1, 0], [-1, 0], [0, -1], [0, 1], [1, -1], [-1, -1], [1, 1], [-1, 1]];

function createBox(x, y, width, height) {
  return { left: x - width / 2, right: x + width / 2, top: y - height / 2, bottom: y + height / 2 };
}

function doBoxesOverlap(first, second) {
  return first.left < second.right && second.left < first.right && first.top < second.bottom && second.top < first.bottom;
}

export default function placeLabels({ chart, source, font }) {
  const { x_range: xRange, y_range: yRange, inner_width: frameWidth, inner_height: frameHeight } = chart;
  const { x, y, text, outward_x: outwardX, outward_y: outwardY } = source.data;
  const nodePoints = Array.from(x, (xValue, index) => [
    ((xValue - xRange.start) / (xRange.end - xRange.start)) * frameWidth,
    ((yRange.end - y[index]) / (yRange.end - yRange.start)) * frameHeight,
  ]);
  const nodeBoxes = nodePoints.map((point) => createBox(...point, 2 * NODE_CLEARANCE, 2 * NODE_CLEARANCE));
  const labelBoxes = [];
  const isFree = (box, nodeIndex) =>
    box.left >= 0 && box.right <= frameWidth && box.top >= 0 && box.bottom <= frameHeight &&
    !nodeBoxes.some((nodeBox, index) => index !== nodeIndex && doBoxesOverlap(box, nodeBox)) &&
    !labelBoxes.some((labelBox) => doBoxesOverlap(box, labelBox));
  const context = document.createElement("canvas").getContext("2d");
  context.font = font;

  const placements = nodePoints.map(([nodeX, nodeY], index) => {
    const width = context.measureText(text[index]).width + 2 * LABEL_PADDING;
    // Outside its ring, a label covers the fewest edges.
    const getOutwardness = ([dx, dy]) => (dx * outwardX[index] - dy * outwardY[index]) / Math.hypot(dx, dy);
    for (const [dx, dy] of DIRECTIONS.toSorted((first, second) => getOutwardness(second) - getOutwardness(first))) {
      const gap = dx && dy ? NODE_RADIUS / 2 : NODE_RADIUS;
      const [xOffset, yOffset] = [dx * (gap + width / 2), dy * (gap + LABEL_HEIGHT / 2)];
      const box = createBox(nodeX + xOffset, nodeY + yOffset, width, LABEL_HEIGHT);
      if (isFree(box, index)) {
        labelBoxes.push(box);
        return { xOffset, yOffset, alpha: 1 };
      }
    }
    return { xOffset: 0, yOffset: 0, alpha: 0 };
  });
  source.data = {
    ...source.data,
    x_offset: placements.map(({ xOffset }) => xOffset),
    y_offset: placements.map(({ yOffset }) => yOffset),
    alpha: placements.map(({ alpha }) => alpha),
  };
}
