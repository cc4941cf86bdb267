"""What differs between chips, on the host. On a board it is firmware/ports/."""

from dataclasses import dataclass

_DOWNLOADS = "https://micropython.org/resources/firmware"
_RELEASE = "20260824-v1.29.0"


@dataclass(frozen=True)
class Chip:
    name: str  # esptool's
    label: str
    port: str  # MicroPython's, and our folder in firmware/ports/
    build: str  # the name of the official image
    chip_id: int | None  # in an image's header. The ESP8266's has none.
    offset: int = 0  # of the image in the flash
    flash_modes: tuple[str, ...] = ("keep",)  # tried in turn, until one boots
    native_usb: bool = False

    @property
    def image_url(self) -> str:
        return f"{_DOWNLOADS}/{self.build}-{_RELEASE}.bin"


# Its image's own mode, qio, does not boot on every NodeMCU.
ESP8266 = Chip(
    "esp8266", "ESP8266", "esp8266", "ESP8266_GENERIC", chip_id=None, flash_modes=("dio", "dout")
)

CHIPS = {
    chip.name: chip
    for chip in (
        ESP8266,
        Chip("esp32", "ESP32", "esp32", "ESP32_GENERIC", chip_id=0, offset=0x1000),
        Chip("esp32c3", "ESP32-C3", "esp32", "ESP32_GENERIC_C3", chip_id=5, native_usb=True),
        Chip("esp32s3", "ESP32-S3", "esp32", "ESP32_GENERIC_S3", chip_id=9, native_usb=True),
        Chip("esp32c6", "ESP32-C6", "esp32", "ESP32_GENERIC_C6", chip_id=13, native_usb=True),
    )
}
