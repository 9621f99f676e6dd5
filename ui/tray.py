"""The tray icon and its menu, which are updated from the engine's state."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QMenu, QSystemTrayIcon

from pipeline.options import Preset
from ui import status_text
from ui.contract import CameraState
from ui.engine_model import EngineModel
from ui.icons import load_tray_icon
from ui.theme import build_style_sheet

STRENGTHS = (0.25, 0.5, 0.75, 1.0)


class TrayIcon(QSystemTrayIcon):
    open_requested = Signal()
    quit_requested = Signal()

    def __init__(self, model: EngineModel) -> None:
        super().__init__()
        self._model = model
        self.menu = menu = QMenu()
        self._status_action = menu.addAction("")
        self._status_action.setEnabled(False)
        menu.addSeparator()
        self._start_action = menu.addAction("")
        self._start_action.triggered.connect(lambda: model.toggle_camera_started())
        self._camera_action = _add_checkable_action(
            menu, "Camera o&n", lambda checked: model.update_settings(camera_enabled=checked)
        )
        self._enabled_action = _add_checkable_action(
            menu, "&Glare removal", lambda checked: model.update_settings(enabled=checked)
        )
        self._add_setting_menu("&Strength", "strength", self._get_strength_titles)
        self._add_setting_menu("&Quality", "preset", self._get_preset_titles)
        camera_menu = self._add_setting_menu(
            "&Camera", "source", lambda: status_text.get_source_titles(model.status)
        )
        camera_menu.aboutToShow.connect(lambda: model.engine.find_cameras())
        menu.addSeparator()
        menu.addAction("&Open window").triggered.connect(self.open_requested)
        self._autostart_action = _add_checkable_action(menu, "Start at &login", model.set_autostart)
        menu.addSeparator()
        menu.addAction("Qu&it").triggered.connect(self.quit_requested)
        menu.aboutToShow.connect(lambda: menu.setStyleSheet(build_style_sheet()))
        self.setContextMenu(menu)
        self.activated.connect(self._on_activated)
        self.messageClicked.connect(self.open_requested)
        model.subscribe(self._update_state)

    def _update_state(self) -> None:
        settings, status = self._model.settings, self._model.status
        is_camera_on = status.camera == CameraState.ON
        icon = load_tray_icon(status.state, is_camera_on)
        if icon.cacheKey() != self.icon().cacheKey():
            self.setIcon(icon)
        tooltip = f"{status_text.APP_NAME}\n{status_text.format_state(status)}"
        if tooltip != self.toolTip():
            self.setToolTip(tooltip)
        self._status_action.setText(status_text.format_status_line(status))
        self._start_action.setText(status_text.format_start_action(status))
        self._start_action.setVisible(status_text.needs_manual_start(settings, status))
        self._camera_action.setChecked(settings.camera_enabled)
        self._enabled_action.setChecked(settings.enabled)
        self._autostart_action.setChecked(self._model.autostart_enabled)

    def _get_strength_titles(self) -> dict[float, str]:
        values = sorted({*STRENGTHS, self._model.settings.strength}, reverse=True)
        return {value: status_text.format_percent(value) for value in values}

    def _get_preset_titles(self) -> dict[Preset, str]:
        titles = {
            preset: status_text.format_preset_title(preset)
            for preset in self._model.platform_services.presets
        }
        if Preset.PAPER in titles:
            titles[Preset.PAPER] += " (the published method, for reference)"
        return titles

    def _add_setting_menu(
        self, name: str, key: str, get_titles: Callable[[], Mapping[Any, str]]
    ) -> QMenu:
        """Add an exclusive submenu for the setting `key`, rebuilt only if its entries change."""
        menu = QMenu(name, self.menu)
        self.menu.addMenu(menu)
        group = QActionGroup(menu)
        current_entries: list[tuple[Any, str]] = []

        def update_menu() -> None:
            nonlocal current_entries
            setting = getattr(self._model.settings, key)
            new_entries = status_text.get_menu_entries(get_titles(), setting)
            if new_entries != current_entries:
                current_entries = new_entries
                for action in group.actions():
                    menu.removeAction(action)
                    group.removeAction(action)
                    action.deleteLater()  # its `triggered` handler may still be running
                for value, title in new_entries:
                    on_triggered = partial(self._set_setting, key, value)
                    group.addAction(
                        _add_checkable_action(menu, title.replace("&", "&&"), on_triggered)
                    )
            values = [value for value, _ in current_entries]
            group.actions()[values.index(setting)].setChecked(True)

        self._model.subscribe(update_menu)
        return menu

    def _set_setting(self, key: str, value: object, checked: bool) -> None:
        self._model.update_settings(**{key: value})

    def _on_activated(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        # On macOS, a click opens the menu instead.
        if reason == self.ActivationReason.Trigger and sys.platform != "darwin":
            self.open_requested.emit()


def _add_checkable_action(menu: QMenu, text: str, callback: Callable[[bool], None]) -> QAction:
    action = menu.addAction(text)
    action.setCheckable(True)
    action.triggered.connect(lambda: callback(action.isChecked()))
    return action
