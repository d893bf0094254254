import csv
import io

import pytest
from data.made_roots import opened, write
from hypothesis import given, settings
from hypothesis import strategies as st

from tood_bench.data.lists import parse_list
from tood_bench.errors import UserError

NAMES = ("blue tit", "crow", "owl")
OWN = {"train": "train.csv", "test": "test.csv", "tasks": 3, "far": [{"name": "other", "path": "other"}]}
FORMS = {
    "pandas": (",path,label", "{row},{path},{label}"),
    "pandas with no names": (",0,1", "{row},{path},{label}"),
    "pandas with no header": ("", "{row},{path},{label}"),
    "other words": ("Datei;Art", "{path};{label}"),
    "label first": ("label,path", "{label},{path}"),
    "label first with a space": ("", "{label} {path}"),
    "more columns": ("id\tfile\twidth\tspecies\tsplit", "{row}\t{path}\t{row}0\t{label}\tx"),
    "an unknown word among known ones": ("id,file,bird,fold", "{row},{path},{name},{row}"),
    "a note that is mostly empty": ("path,label,note", "{path},{label},{note}"),
    "names": ("path,label", "{path},{name}"),
    "names after a space": ("", "{path} {name}"),
    "quoted names first": ('"class","image"', '"{name}","{path}"'),
    "names and numbers": ("path,class_name,class_id", "{path},{name},{label}"),
    "a coarser class too": ("path,category,label", "{path},bird,{label}"),
    "a mask too": ("mask,image,label", "masks/{row}.png,{path},{label}"),
    "from 1": ("path,label", "{path},{from_one}"),
    "titles": ("Birds of 2024;;\nExported 01/02/2024\n\nNo;File;Class", "{row};{path};{label}"),
}


def write_lists(folder, header, line, footer=""):
    for split, labels in (("train", [2, 0, 1, 2, 0, 1]), ("test", [1, 2, 0, 0])):
        lines = []
        for row, label in enumerate(labels):
            path, note = f"{split}/{row}.png", "dark" * (row == 2)
            write(folder, {path: path.encode(), "other/0.png": b""})
            lines.append(line.format(row=row, path=path, label=label, name=NAMES[label], from_one=label + 1, note=note))
        write(folder, {f"{split}.csv": "\n".join([header, *lines, footer]).encode()})
    return opened("mine", folder, **OWN)


@pytest.mark.parametrize("footer", ["", "Total,6"])
@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_gives_the_clean_dataset(tmp_path, form, footer):
    clean, saved = write_lists(tmp_path, "", "{path} {label}"), write_lists(tmp_path, *FORMS[form], footer)
    assert saved.test.labels.tolist() == [1, 2, 0, 0]
    assert (saved.train.fingerprint, saved.test.fingerprint) == (clean.train.fingerprint, clean.test.fingerprint)
    assert parse_list(tmp_path / "test.csv", tmp_path, is_ood=True).paths == clean.test.paths


def test_a_split_that_lacks_a_class_keeps_the_training_labels(tmp_path):
    assert write_lists(tmp_path, *FORMS["names"]).class_names == NAMES
    write(tmp_path, {"val.csv": b"v/0.png,owl\nv/1.png,crow"})
    assert opened("mine", tmp_path, **OWN, val="val.csv").val.labels.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("train", "message"),
    [
        ("path,kind,place\na.png,x,p\nb.png,x,q\nc.png,y,q", 'classes in "kind", "place"'),
        (",path\n0,a.png\n1,b.png", "no column of classes"),
        ("a.png,b.png,0", "several images on a line"),
        ("a/0.pgn 0\na/1.png 1", 'line 1: "a/0.pgn 0"'),
        ("0,x.pgn,0\n1,b.png,1", 'line 1: "0,x.pgn,0"'),
        ("id,label\n1,frog\n2,cat", "needs its suffix"),
        ("a.png,crow\nb.png,NA", 'line 2: "b.png,NA"'),
        ("0,a.png,crow\n1,b.png,", 'line 2: "1,b.png"'),
        ("0,a.png,crow\n1,b.png,owl,barn", "line 2, has more than 3 cells"),
        ("a.png,crow\nb.png,Crow", 'both "Crow" and "crow"'),
        ("a.png,crow\nb.png,owl", "test list has classes that the train list lacks: blue tit"),
        ("a.png,0\nb.png,1\nc.png,2", "test list has classes that the train list lacks"),
    ],
)
def test_what_is_unclear_is_named(tmp_path, train, message):
    write_lists(tmp_path, *FORMS["names"])
    with pytest.raises(UserError, match=message):
        opened("mine", write(tmp_path, {"train.csv": train.encode()}), **OWN)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    rows=st.dictionaries(st.text("aé1 ,;'-", max_size=5), st.integers(0, 30), min_size=1, max_size=6),
    columns=st.permutations(["path", "label", "split", "id"]),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
)
def test_what_a_csv_writer_saves_is_read_back(tmp_path_factory, rows, columns, separator, quoting):
    paths, text = [f"d/{stem}x.png" for stem in rows], io.StringIO()
    writer = csv.DictWriter(text, columns, delimiter=separator, quoting=quoting)
    writer.writeheader()
    for number, (path, label) in enumerate(zip(paths, rows.values(), strict=True)):
        writer.writerow({"path": path, "label": label, "split": "train", "id": number})
    folder = write(
        tmp_path_factory.getbasetemp() / "written", {"l.csv": text.getvalue().encode()} | dict.fromkeys(paths, b"")
    )
    listed = parse_list(folder / "l.csv", folder, is_ood=False)
    assert (listed.paths, listed.labels.tolist()) == (paths, list(rows.values()))


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.sampled_from(["a.png", "b/c.jpg", "label", "0", "12", *' ,;\t"#-\n\n']), max_size=14), st.booleans())
def test_any_text_is_read_or_refused_by_name(tmp_path_factory, pieces, is_ood):
    file = write(tmp_path_factory.getbasetemp(), {"any.txt": "".join(pieces).encode()}) / "any.txt"
    try:
        listed = parse_list(file, file.parent, is_ood=is_ood)
    except UserError as error:
        is_sound = str(error).startswith(str(file))
    else:
        is_sound = len(set(listed.paths)) == len(listed.labels) > 0 and (is_ood or listed.labels.min() >= 0)
    assert is_sound
