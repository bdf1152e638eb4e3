"""A table of dates, numbers and words, written in any mix of spellings and with one defect."""

import csv
import datetime
import gzip
import io
import zipfile

import openpyxl

DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%y%m%d", "%y-%m-%d", "%d.%m.%y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%Y", "%b %d, %Y"),
)
CHOICES = {
    "separator": (",", ";", "\t", "|", " "),
    "decimal": (".", ","),
    "grouped": (False, True),
    "day": DAYS,
    "clock": (" %H:%M", " %H:%M:%S", "T%H:%M:%S", " %I:%M %p", " %H%M%S"),
    "quoting": (csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    "case": (str, str.upper, str.title),
    "title": (None, "Export", "Prices, in €; as of 12 March 2024", "# made by a script"),
    "empty_rows": (None, [], ["", ""]),
    "last_separator": (False, True),
    "shuffled": (False, True),
    "newline": ("\n", "\r\n", "\r"),
    "encoding": ("utf-8", "utf-8-sig", "utf-16", "cp1252", "gb18030"),
    "suffix": (".csv", ".csv", ".txt", ".csv.gz", ".zip", ".xlsx"),
}
# A reader must get past the first kind, and may refuse the second.
HARMLESS = ("none", "repeated header", "note below", "comment")
HARMFUL = (
    *("open quote", "two open quotes", "total", "unlabelled total", "lost cell", "extra cell"),
    *("word", "other mark", "other date", "joined lines", "split line", "nul", "cut off"),
)


def write(folder, header, rows, spelling, defect, random):
    """The path, and the options that leave no doubt. `random` places the defect."""
    order = list(range(len(header)))
    if spelling["shuffled"]:
        random.shuffle(order)
    rows = [[row[column] for column in order] for row in rows]
    header = [spelling["case"](header[column]) for column in order]
    is_workbook = spelling["suffix"] == ".xlsx"
    spelt = [[cell if is_workbook else _text(cell, spelling) for cell in row] for row in rows]
    lines = [header, *spelt]
    _damage_cells(lines, rows, spelling, defect, random)
    if spelling["empty_rows"] is not None:
        lines.insert(random.randrange(len(lines)), spelling["empty_rows"])
    if spelling["title"]:
        lines.insert(0, [spelling["title"]])
    path = folder / f"table{spelling['suffix']}"
    if is_workbook:
        book = openpyxl.Workbook()
        for line in lines:
            book.active.append(line)
        book.save(path)
        return path, {}
    texts = [_line(line, spelling) for line in lines]
    _damage_text(texts, len(rows) - 1, spelling["separator"], defect, random)
    content = spelling["newline"].join(texts).encode(spelling["encoding"])
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("data/table.csv", content)
    else:
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    options = {"decimal": spelling["decimal"]}
    for cell in rows[0]:
        if isinstance(cell, datetime.date):
            options["date_format"] = _format(cell, spelling)
    return path, options


def _format(cell, spelling):
    return spelling["day"] + spelling["clock"] * isinstance(cell, datetime.datetime)


def _text(cell, spelling):
    if isinstance(cell, str):
        return cell
    if isinstance(cell, datetime.date):
        return cell.strftime(_format(cell, spelling))
    text = f"{cell:,}" if spelling["grouped"] else str(cell)
    return _other_mark(text) if spelling["decimal"] == "," else text


def _other_mark(text):
    return text.translate(str.maketrans(".,", ",."))


def _line(cells, spelling):
    text = io.StringIO()
    csv.writer(text, delimiter=spelling["separator"], quoting=spelling["quoting"]).writerow(cells)
    return text.getvalue().rstrip("\r\n") + spelling["separator"] * spelling["last_separator"]


def _damage_cells(lines, rows, spelling, defect, random):
    at = random.randrange(len(rows))
    line, row = lines[at + 1], rows[at]
    numbers = [column for column, cell in enumerate(row) if isinstance(cell, int | float)]
    dates = [column for column, cell in enumerate(row) if isinstance(cell, datetime.date)]
    column = random.choice(numbers)
    if defect == "repeated header":
        lines.insert(at + 2, lines[0])
    elif defect == "note below":
        lines.append(["Source: our own records"])
    elif defect == "comment":
        lines.insert(at + 1, ["# checked up to here"])
    elif defect in ("total", "unlabelled total"):
        sums = {index: round(sum(each[index] for each in rows), 6) for index in numbers}
        total = [_text(sums.get(index, ""), spelling) for index in range(len(row))]
        total[total.index("")] = random.choice(["Total", "TOTAL:", "Sum"]) * (defect == "total")
        lines.append(total)
    elif defect == "word":
        line[column] = random.choice(["about 3", "1.2K", "12O", "#VALUE!", "1.2.3", "--"])
    elif defect == "other date" and dates:
        line[dates[0]] = _text(row[dates[0]], spelling | {"day": "%d %B %Y"})
    elif spelling["suffix"] == ".xlsx":  # whose cells have their own places and types
        return
    elif defect == "lost cell":
        del line[random.randrange(len(line))]
    elif defect == "extra cell":
        line.insert(random.randrange(len(line) + 1), "7")
    elif defect == "other mark" and len(str(row[column]).partition(".")[2]) not in (0, 3):
        line[column] = _other_mark(line[column])  # with three decimals, it would be a number still


def _damage_text(texts, among, separator, defect, random):
    at = len(texts) - 1 - random.randrange(among)
    starts = [0, *(index + 1 for index, sign in enumerate(texts[at]) if sign == separator)]
    start = random.choice(starts)
    if defect in ("open quote", "two open quotes"):
        for line in (at, at - 1)[: 1 + (defect != "open quote")]:
            cells = texts[line].split(separator)
            column = min(starts.index(start), len(cells) - 1)
            cells[column] = '"' + cells[column]
            texts[line] = separator.join(cells)
    elif defect == "joined lines":
        texts[at - 1 : at + 1] = [texts[at - 1] + texts[at]]
    elif defect == "split line":
        texts[at : at + 1] = texts[at][:start], texts[at][start:]
    elif defect == "nul":
        texts[at] = texts[at][:start] + "\0" + texts[at][start:]
    elif defect == "cut off" and texts[-1].strip(separator + '"'):
        texts[-1] = texts[-1].rstrip(separator).rpartition(separator)[0]
