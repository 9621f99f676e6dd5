"""Controls with a two-way binding to one field of `Settings`, named by `key`."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QLayout

from ui import status_text
from ui.contract import SETTING_RANGES
from ui.engine_model import EngineModel
from ui.widgets import (
    STRETCH,
    ChoiceGroup,
    DropDown,
    Slider,
    ToggleSwitch,
    create_column,
    create_label,
    create_row,
)

STEPS_PER_UNIT = 100


def create_switch(model: EngineModel, key: str, name: str) -> ToggleSwitch:
    widget = ToggleSwitch(name)
    widget.clicked.connect(lambda checked: model.update_settings(**{key: checked}))
    model.subscribe(lambda: widget.setChecked(getattr(model.settings, key)))
    return widget


def create_switch_row(model: EngineModel, key: str, name: str) -> QLayout:
    return create_row(create_label(name), STRETCH, create_switch(model, key, name))


def create_autostart_switch(model: EngineModel) -> QLayout:
    widget = ToggleSwitch("Start at login")
    widget.clicked.connect(model.set_autostart)
    model.subscribe(lambda: widget.setChecked(model.autostart_enabled))
    return create_row(create_label("Start at login"), STRETCH, widget)


def bind_choice_group(model: EngineModel, key: str, group: ChoiceGroup) -> ChoiceGroup:
    group.selected.connect(lambda value: model.update_settings(**{key: value}))
    model.subscribe(lambda: group.set_value(getattr(model.settings, key)))
    return group


def create_slider(
    model: EngineModel, key: str, name: str, format_value: Callable[[float], str]
) -> QLayout:
    """Return a slider under a row with `name` and the text `format_value(setting)`."""
    widget, value_label = Slider(name), create_label(role="value")
    minimum, maximum = SETTING_RANGES[key]
    widget.setProperty("role", "centred" if minimum < 0 else "")
    widget.setRange(minimum * STEPS_PER_UNIT, maximum * STEPS_PER_UNIT)
    widget.setSingleStep(5)
    widget.setPageStep(25)
    widget.valueChanged.connect(
        lambda steps: model.update_settings(**{key: steps / STEPS_PER_UNIT})
    )

    def update_widget() -> None:
        setting = getattr(model.settings, key)
        value_label.setText(format_value(setting))
        with QSignalBlocker(widget):
            widget.setValue(round(setting * STEPS_PER_UNIT))

    model.subscribe(update_widget)
    return create_column(create_row(create_label(name), STRETCH, value_label), widget, spacing_px=2)


def create_drop_down(
    model: EngineModel, key: str, name: str, get_titles: Callable[[], Mapping[str, str]]
) -> DropDown:
    """Return a drop-down list of `get_titles()`, which maps setting values to titles."""
    widget = DropDown(name)
    widget.activated.connect(lambda index: model.update_settings(**{key: widget.itemData(index)}))
    current_entries: list[tuple[str, str]] = []

    def update_widget() -> None:
        nonlocal current_entries
        setting = str(getattr(model.settings, key))
        new_entries = status_text.get_menu_entries(get_titles(), setting)
        if new_entries != current_entries:
            current_entries = new_entries
            widget.clear()
            for value, title in new_entries:
                widget.addItem(title, value)
        if widget.currentData() != setting:
            widget.setCurrentIndex(widget.findData(setting))

    model.subscribe(update_widget)
    return widget
