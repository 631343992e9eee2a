"""Read back what a picture shows."""

from matplotlib.figure import Figure


def new_axes():
    return Figure().add_subplot()


def drawn(ax, label):
    (found,) = (a for a in ax.get_children() if str(a.get_label()).startswith(label))
    return found


def outline(patch):
    return patch.get_paths()[0].vertices


def legend(ax):
    return " | ".join(entry.get_text() for entry in ax.get_legend().get_texts())


def remarks(ax):
    return " ".join(" ".join(text.get_text() for text in ax.texts).split())


def ticks(ax):
    return [tick.get_text() for tick in ax.get_xticklabels()]


def points(ax, label):
    """The x and y of a scatter."""
    return drawn(ax, label).get_offsets().data.T


def strip_under(ax):
    (strip,) = set(ax.get_shared_x_axes().get_siblings(ax)) - {ax}
    return strip
