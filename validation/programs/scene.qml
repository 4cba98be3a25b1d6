// Qt Quick renders through secondary command buffers. This turns a layered square for twenty frames, then saves the
// window as scene.png in the working folder and quits.
import QtQuick

Window {
    id: window
    width: 320
    height: 240
    visible: true

    property int framesShown: 0

    Rectangle {
        id: backdrop
        anchors.fill: parent
        color: "midnightblue"

        Rectangle {
            anchors.centerIn: parent
            width: 120
            height: 120
            radius: 16
            color: "gold"
            opacity: 0.8
            rotation: 4 * Math.min(window.framesShown, 20)
            layer.enabled: true
        }
    }

    onFrameSwapped: {
        framesShown += 1;
        if (framesShown === 21) {
            backdrop.grabToImage(grab => {
                grab.saveToFile("scene.png");
                Qt.quit();
            });
        }
    }
}
