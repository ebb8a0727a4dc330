"""The colours of classes and scores, the same in every picture, page and GIS style."""

#: In the order of the class names. They darken steadily, so they survive grey print and colour
#: blindness, and "not assessed" is off the ramp, so that it cannot pass for "very low".
CLASS_COLOURS = ("#fbf8e6", "#fedf8c", "#fca24a", "#e5462f", "#8c0d3f", "#9db9d8")
#: Evenly spaced from a score of 0 to 1.
SCORE_COLOURS = CLASS_COLOURS[:-1]
NOT_ASSESSED_COLOUR = CLASS_COLOURS[-1]
#: Of a curve whose model has no colour of its own.
PLAIN_COLOUR = "#4a4f57"
