"""The settings panel: the main switch and the Glare, Picture and Camera tabs."""

import sys
from collections.abc import Callable
from dataclasses import asdict

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QLayout, QStackedWidget, QWidget

from capture.frame import Sensor
from pipeline.options import ImageAdjustments, Preset, Prior
from ui import status_text
from ui.contract import ROTATIONS_DEG, Output
from ui.engine_model import EngineModel
from ui.pages import controls
from ui.widgets import (
    MARGIN_PX,
    STRETCH,
    ChoiceButton,
    ChoiceGroup,
    Paragraph,
    ScrollPage,
    create_button,
    create_column,
    create_frame,
    create_label,
    create_row,
    create_segmented_control,
)

SIZE_TITLES = {
    f"{width}x{height}": f"{width} \N{MULTIPLICATION SIGN} {height}"
    for width, height in [(640, 360), (640, 480), (960, 540), (1280, 720), (1920, 1080)]
}
SENSOR_TITLES = {
    "auto": "As the camera says",
    Sensor.COLOUR.value: "Colour polarization",
    Sensor.MONO.value: "Mono polarization",
    Sensor.ORDINARY.value: "Ordinary",
}
DEMO_SENSOR_TITLES: dict[object, str] = {Sensor.COLOUR: "Polarization", Sensor.ORDINARY: "Webcam"}
MAINS_FREQUENCY_TITLES: dict[object, str] = {0: "Auto", 50: "50 Hz", 60: "60 Hz"}
ROTATION_TITLES: dict[object, str] = {angle: f"{angle}°" for angle in ROTATIONS_DEG}
OUTPUT_TITLES: dict[object, str] = {Output.AUTO: status_text.APP_NAME, Output.OBS: "OBS's camera"}


def create_settings_panel(
    model: EngineModel, open_guide: Callable[[], None], quit_app: Callable[[], None]
) -> QWidget:
    pages = QStackedWidget()
    titles: dict[object, str] = {
        pages.addWidget(_create_glare_page(model, pages)): "Glare",
        pages.addWidget(_create_adjustments_page(model)): "Picture",
        pages.addWidget(_create_camera_page(model)): "Camera",
    }
    tab_bar = create_segmented_control("Settings", titles)
    tab_bar.selected.connect(pages.setCurrentIndex)
    main_switch = controls.create_switch(model, "enabled", "Glare removal")
    header = create_column(
        create_row(create_label("Glare removal", "title"), STRETCH, main_switch),
        tab_bar,
        spacing_px=14,
        margin_px=MARGIN_PX,
    )
    log_directory_url = QUrl.fromLocalFile(model.platform_services.log_directory)
    footer = create_row(
        create_button("Set-up guide", open_guide, "link"),
        create_button("Show log", lambda: QDesktopServices.openUrl(log_directory_url), "link"),
        STRETCH,
        create_button("Quit", quit_app, "link"),
        spacing_px=16,
    )
    footer.setContentsMargins(MARGIN_PX, 10, MARGIN_PX, 12)
    return create_frame("", create_column(header, pages, footer, spacing_px=0))


def _create_glare_page(model: EngineModel, parent: QWidget) -> QWidget:
    preset_buttons: dict[object, ChoiceButton] = {
        preset: _create_preset_button(model, preset) for preset in model.platform_services.presets
    }
    paper_install_hint = model.platform_services.paper_install_hint
    page = ScrollPage(
        _create_demo_sensor_control(model, parent),
        controls.create_slider(model, "strength", "Strength", status_text.format_percent),
        create_column(
            create_row(
                create_label("Quality"),
                STRETCH,
                create_label("Time per frame on this computer", "caption"),
            ),
            controls.bind_choice_group(
                model, "preset", ChoiceGroup("Quality", preset_buttons, create_column(spacing_px=0))
            ),
            *([Paragraph(paper_install_hint)] if paper_install_hint else []),
            spacing_px=6,
        ),
        _create_prior_control(model),
        create_frame("separator"),
        _create_camera_type_section(
            model, "Ordinary webcam", status_text.WEBCAM_DESCRIPTION, polarization=False
        ),
        _create_camera_type_section(
            model, "Polarization camera", status_text.POLARIZATION_DESCRIPTION, polarization=True
        ),
    )

    page.shown.connect(lambda: model.engine.measure_presets())
    return page


def _create_preset_button(model: EngineModel, preset: Preset) -> ChoiceButton:
    title = status_text.format_preset_title(preset)
    description = status_text.PRESET_DESCRIPTIONS[preset]
    frame_time_label = create_label(role="value")
    content = create_column(
        create_row(create_label(title, "heading"), STRETCH, frame_time_label),
        create_label(description, "caption"),
        spacing_px=1,
    )
    content.setContentsMargins(12, 7, 12, 7)
    button = ChoiceButton(title, content, "option")

    def update_label() -> None:
        frame_time_label.setText(status_text.format_frame_time(model.status, preset))
        button.setAccessibleDescription(f"{description}. {frame_time_label.text()}")

    model.subscribe(update_label)
    return button


def _create_prior_control(model: EngineModel) -> QLayout:
    titles: dict[object, str] = {prior: prior.capitalize() for prior in Prior}
    selector = controls.bind_choice_group(model, "prior", create_segmented_control("Prior", titles))
    caption = Paragraph()
    model.subscribe(
        lambda: caption.set_text(status_text.describe_prior(model.settings, model.status))
    )
    return create_column(
        create_row(create_label("Prior"), STRETCH, selector), caption, spacing_px=4
    )


def _create_demo_sensor_control(model: EngineModel, parent: QWidget) -> QWidget:
    selector = create_segmented_control("Demo as", DEMO_SENSOR_TITLES)
    selector.selected.connect(lambda sensor: model.engine.set_demo_sensor(sensor))
    control = QWidget(parent)
    control.setLayout(create_row(create_label("Demo as"), STRETCH, selector))

    def update_control() -> None:
        control.setVisible(status_text.is_demo(model.settings, model.status))
        if model.status.source:  # it is empty while the source opens
            selector.set_value(Sensor.COLOUR if model.status.polarization else Sensor.ORDINARY)

    model.subscribe(update_control)
    return control


def _create_camera_type_section(
    model: EngineModel, title: str, description: str, polarization: bool
) -> QLayout:
    usage_label = create_label(role="accent")

    def update_label() -> None:
        status = model.status
        is_in_use = bool(status.source) and status.polarization == polarization
        is_demo = status_text.is_demo(model.settings, status)
        usage_label.setText(("Simulated in the demo" if is_demo else "In use") if is_in_use else "")

    model.subscribe(update_label)
    return create_column(
        create_row(create_label(title), STRETCH, usage_label), Paragraph(description), spacing_px=2
    )


def _create_adjustments_page(model: EngineModel) -> QWidget:
    format_pan_x = _create_signed_formatter("Left", "Centre", "Right")
    format_pan_y = _create_signed_formatter("Up", "Centre", "Down")
    manual_framing = create_frame(
        "",
        create_column(
            controls.create_slider(
                model, "zoom", "Zoom", lambda zoom: f"{zoom:.1f}\N{MULTIPLICATION SIGN}"
            ),
            controls.create_slider(model, "pan_x", "Horizontal position", format_pan_x),
            controls.create_slider(model, "pan_y", "Vertical position", format_pan_y),
            spacing_px=14,
        ),
    )
    model.subscribe(lambda: manual_framing.setEnabled(not model.settings.follow_face))
    format_brightness = _create_signed_formatter("Darker", "Auto", "Brighter")
    format_warmth = _create_signed_formatter("Cooler", "Auto", "Warmer")
    defaults = {**asdict(ImageAdjustments()), "follow_face": False}
    return ScrollPage(
        controls.create_slider(model, "brightness", "Brightness", format_brightness),
        controls.create_slider(model, "warmth", "Warmth", format_warmth),
        create_frame("separator"),
        controls.create_switch_row(model, "follow_face", "Follow my face"),
        manual_framing,
        create_row(
            create_button("Reset picture", lambda: model.update_settings(**defaults)), STRETCH
        ),
        create_frame("separator"),
        create_column(
            controls.create_switch_row(model, "mirror", "Mirror preview"),
            Paragraph("Only here. Others see you unmirrored."),
            spacing_px=0,
        ),
    )


def _create_signed_formatter(negative: str, zero: str, positive: str) -> Callable[[float], str]:
    """Return a function that formats a value in -1..1 as a direction and a percentage."""
    return lambda value: (
        f"{positive if value > 0 else negative} {abs(value):.0%}" if value else zero
    )


def _create_camera_page(model: EngineModel) -> QWidget:
    camera_list = controls.create_drop_down(
        model, "source", "Camera", lambda: status_text.get_source_titles(model.status)
    )
    search_button = create_button("Look again", model.engine.find_cameras, "link")
    mains_selector = controls.bind_choice_group(
        model, "mains_hz", create_segmented_control("Anti-flicker", MAINS_FREQUENCY_TITLES)
    )
    rotation_selector = controls.bind_choice_group(
        model, "rotation", create_segmented_control("Rotation", ROTATION_TITLES)
    )
    usage_caption = Paragraph()
    model.subscribe(lambda: usage_caption.set_text(status_text.describe_camera_usage(model.status)))
    page = ScrollPage(
        create_column(create_row(create_label("Camera"), STRETCH, search_button), camera_list),
        create_column(
            create_label("Sensor"),
            controls.create_drop_down(model, "sensor", "Sensor", lambda: SENSOR_TITLES),
        ),
        create_column(create_label("Rotation, clockwise"), rotation_selector),
        create_column(create_label("Anti-flicker"), mains_selector),
        _create_size_control(model),
        *([_create_output_control(model)] if sys.platform != "darwin" else []),
        create_frame("separator"),
        create_column(
            controls.create_switch_row(model, "always_on", "Keep the camera on"),
            usage_caption,
            spacing_px=0,
        ),
        controls.create_autostart_switch(model),
    )
    page.shown.connect(lambda: model.engine.find_cameras())
    return page


def _create_size_control(model: EngineModel) -> QLayout:
    pending_caption = Paragraph("The new size applies once no app is using the camera.")
    layout = create_column(
        create_label("Output size"),
        controls.create_drop_down(model, "size", "Output size", lambda: SIZE_TITLES),
        pending_caption,
    )
    model.subscribe(
        lambda: pending_caption.setHidden(
            not model.status.reading or model.status.size == model.settings.size
        )
    )
    return layout


def _create_output_control(model: EngineModel) -> QLayout:
    """Return the output selector, which macOS lacks: it has only OBS's camera."""
    return create_column(
        create_label("Send to"),
        controls.bind_choice_group(
            model, "output", create_segmented_control("Send to", OUTPUT_TITLES)
        ),
    )
